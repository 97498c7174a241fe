//! The memory of a nest that the executor runs.
//!
//! Besides its value, each cell remembers which element it belongs to. A sliding window stores many rows in the same
//! slots, one after another, and this is how a trace knows which row a slot holds now.

use crate::ir::{Extent, Role, Scalar, Tensor, TensorId};

/// The number of cells that are allocated together.
const PAGE_CELLS: usize = 256;

/// The bytes of a program's inputs. A `+=` output is an input too.
pub type Inputs = [(TensorId, Vec<u8>)];

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub value: Scalar,
    /// The element that it holds or is accumulating, as a row-major position in that element's tensor.
    pub origin: Option<u32>,
    /// Whatever an observer attached when it was stored.
    pub tag: Option<u32>,
}

/// What a tensor holds before anything runs.
pub fn initial_bytes<'a>(tensor: &'a Tensor, id: TensorId, inputs: &'a Inputs) -> Option<&'a [u8]> {
    match &tensor.role {
        Role::Constant(bytes) => Some(bytes),
        _ => inputs.iter().find(|(input, _)| *input == id).map(|(_, bytes)| &bytes[..]),
    }
}

/// The row-major position of `subscripts`, if they are in range.
pub fn position_in(shape: &[impl Clone + Into<Extent>], subscripts: &[i64]) -> Option<u32> {
    let mut position: i64 = 0;
    for (axis, extent) in shape.iter().map(|extent| extent.clone().into().value()).enumerate() {
        let subscript = subscripts.get(axis).filter(|at| (0..extent).contains(at))?;
        position = position.checked_mul(extent)? + subscript;
    }
    position.try_into().ok()
}

/// The inverse of [`position_in`].
pub fn subscripts_of(shape: &[impl Clone + Into<Extent>], mut position: u32) -> Vec<i64> {
    let mut subscripts = vec![0; shape.len()];
    for (subscript, extent) in subscripts.iter_mut().zip(shape).rev() {
        let extent = extent.clone().into().value().max(1) as u32;
        (*subscript, position) = ((position % extent).into(), position / extent);
    }
    subscripts
}

struct Buffer<'a> {
    tensor: &'a Tensor,
    initial: Option<&'a [u8]>,
    /// A page is allocated at its first store, since following one element of a large result touches very few.
    pages: Vec<Option<Box<[Option<Cell>; PAGE_CELLS]>>>,
}

pub struct Memory<'a> {
    buffers: Vec<Buffer<'a>>,
}

impl<'a> Memory<'a> {
    pub fn new(tensors: &'a [Tensor], inputs: &'a Inputs) -> Self {
        let buffer =
            |(id, tensor)| Buffer { tensor, initial: initial_bytes(tensor, TensorId(id), inputs), pages: Vec::new() };
        Memory { buffers: tensors.iter().enumerate().map(buffer).collect() }
    }

    /// A cell that was never stored, or that does not exist, reads as zero and has no origin.
    pub fn read(&self, buffer: TensorId, slot: Option<u32>) -> Cell {
        let Buffer { tensor, initial, pages } = &self.buffers[buffer.0];
        let found = slot.and_then(|slot| {
            let stored =
                pages.get(slot as usize / PAGE_CELLS).and_then(|page| page.as_ref()?[slot as usize % PAGE_CELLS]);
            let given =
                |bytes| Cell { value: Scalar::read(tensor.dtype, bytes, slot as usize), origin: Some(slot), tag: None };
            stored.or_else(|| initial.map(given))
        });
        found.unwrap_or_else(|| Cell { value: Scalar::int(tensor.dtype, 0), origin: None, tag: None })
    }

    pub fn write(&mut self, buffer: TensorId, slot: u32, cell: Cell) {
        let (pages, page) = (&mut self.buffers[buffer.0].pages, slot as usize / PAGE_CELLS);
        if pages.len() <= page {
            pages.resize_with(page + 1, || None);
        }
        pages[page].get_or_insert_with(|| Box::new([None; PAGE_CELLS]))[slot as usize % PAGE_CELLS] = Some(cell);
    }

    pub fn swap(&mut self, [first, second]: [TensorId; 2]) {
        self.buffers.swap(first.0, second.0);
    }

    pub fn clear(&mut self, buffer: TensorId) {
        self.buffers[buffer.0].pages.clear();
    }
}
