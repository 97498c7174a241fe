//! What a running nest has stored so far, by the elements of the program's tensors.
//!
//! A stage's buffer may hold only a window of it, so its elements are filed by their place in the stage. The buffer of
//! a variable holds one version after another, whole and row by row. Its elements are filed by their place in memory,
//! and a version is looked up there, which is right for as long as anything reads that version.

use rustc_hash::FxHashMap;

use super::Session;
use super::executor::{ActiveLoop, ElementAccess};
use crate::ir::{Role, Scalar, TensorId, Var};

#[derive(Clone, Default)]
pub struct Stored {
    /// By tensor and position.
    pub elements: FxHashMap<(TensorId, u32), Scalar>,
    /// The counters of the `for` loops that are running, with their values.
    pub pass: Vec<(Var, i64)>,
    /// For each tensor, its buffer.
    homes: Vec<TensorId>,
    /// For the buffer of a variable, the memory that it has now, which swaps change.
    memories: Vec<Option<usize>>,
    /// For each tensor, whether its buffer holds it for all passes of a loop at once.
    is_stacked: Vec<bool>,
    slots: FxHashMap<(usize, u32), Scalar>,
}

/// The counters of the `for` loops among these, with their values.
pub fn pass_of(loops: &[ActiveLoop]) -> Vec<(Var, i64)> {
    loops
        .iter()
        .filter(|active| active.header.label.is_written)
        .map(|active| (active.header.var, active.value))
        .collect()
}

impl Stored {
    pub fn new(session: &Session) -> Stored {
        let (tensors, nest) = (&session.graph.tensors, &session.nest);
        let homes: Vec<TensorId> =
            (0..tensors.len()).map(|id| nest.homes.get(id).copied().unwrap_or(TensorId(id))).collect();
        let mut memories = vec![None; nest.buffers.len()];
        for (id, (tensor, home)) in tensors.iter().zip(&homes).enumerate() {
            if home.0 != id
                || matches!(nest.buffers[id].role, Role::Swapped | Role::State { .. })
                || tensor.role == Role::Version
            {
                memories[home.0] = Some(home.0);
            }
        }
        let is_stacked = |(tensor, buffer): (&crate::ir::Tensor, &crate::ir::Tensor)| {
            buffer.role == Role::Kept && buffer.shape.len() > tensor.shape.len()
        };
        Stored {
            homes,
            memories,
            is_stacked: tensors.iter().zip(&nest.buffers).map(is_stacked).collect(),
            ..Stored::default()
        }
    }

    pub fn home(&self, tensor: TensorId) -> TensorId {
        self.homes[tensor.0]
    }

    pub fn is_variable(&self, buffer: TensorId) -> bool {
        self.memories[buffer.0].is_some()
    }

    pub fn is_stacked(&self, buffer: TensorId) -> bool {
        self.is_stacked.get(buffer.0) == Some(&true)
    }

    /// Stores to caches and accumulators are ignored.
    pub fn record(&mut self, write: &ElementAccess) {
        if let Some(memory) = self.memories[write.buffer.0] {
            self.slots.insert((memory, write.slot), write.cell.value);
        } else if self.is_stacked.get(write.buffer.0) == Some(&false) {
            self.elements.extend(write.cell.origin.map(|origin| ((write.buffer, origin), write.cell.value)));
        }
    }

    pub fn swap(&mut self, [first, second]: [TensorId; 2]) {
        self.memories.swap(first.0, second.0);
    }

    pub fn get(&self, tensor: TensorId, position: u32) -> Option<Scalar> {
        let in_variable = || self.slots.get(&(self.memories[self.home(tensor).0]?, position));
        self.elements.get(&(tensor, position)).or_else(in_variable).copied()
    }
}
