//! Prints the tensors of the graph as definitions in index notation, which the checker accepts again.
//!
//! The printer of loop nests writes the expressions. What it would write differently from the source, such as the state
//! of a reduction, is first replaced with a 0-d tensor whose name is the wanted text.

use rustc_hash::FxHashMap;

use crate::ir::{Axis, DType, Direction, ExprId, Graph, Node, Op, Reduction, Role, Scalar, Stage, Tensor, TensorId};
use crate::nest::{Nest, Printer};

/// A shared value is written out for each use, so a definition could otherwise take for ever to print.
const MAX_WRITTEN_NODES: usize = 5000;
const MAX_DEPTH: usize = 150;

pub struct StagePrinter<'a> {
    /// The program that the definitions go into.
    source: &'a str,
    /// The reducers that the definitions so far call and the language lacks.
    pub declarations: Vec<String>,
    /// The graph's expressions, and its tensors under the names that they are printed with.
    nest: Nest,
}

impl<'a> StagePrinter<'a> {
    pub fn new(graph: &Graph, source: &'a str) -> Self {
        let nest = Nest { exprs: graph.exprs.clone(), buffers: graph.tensors.clone(), ..Nest::default() };
        StagePrinter { source, declarations: Vec::new(), nest }
    }

    pub fn rename(&mut self, names: Vec<String>) {
        self.nest.buffers.iter_mut().zip(names).for_each(|(tensor, name)| tensor.name = name);
    }

    pub fn name(&self, tensor: TensorId) -> &str {
        &self.nest.buffers[tensor.0].name
    }

    /// The definition of a list of literals.
    pub fn constant(&self, id: TensorId) -> Option<String> {
        let tensor = &self.nest.buffers[id.0];
        let Role::Constant(bytes) = &tensor.role else { return None };
        let count = bytes.len() / tensor.dtype.bytes();
        let numbers: Vec<String> = (0..count).map(|at| literal(Scalar::read(tensor.dtype, bytes, at))).collect();
        let list = format!("{}([{}])", tensor.dtype.name(), numbers.join(", "));
        let shaped = if tensor.shape.len() == 1 { list } else { format!("reshape({list}, {:?})", tensor.shape) };
        Some(format!("{} = {shaped}", tensor.name))
    }

    /// The definition of one result of a stage, unless the language has no words for it.
    pub fn definition(&mut self, stage: &Stage, tensor: TensorId) -> Option<String> {
        let mut element = stage.results.iter().find(|result| result.0 == tensor)?.1;
        if let (Some(reduction), Some(direction)) = (&stage.reduction, stage.sorts()) {
            let (count, rows) = stage.axes.split_last().expect("the last axis of a sort is the rank");
            let (indices, keys) = (self.binders(&[rows, &reduction.axes].concat()), self.text(reduction.values[0])?);
            let (name, descends) = (self.name(tensor), direction == Direction::Descending);
            let sort = format!("argsort({name}_keys, descending={descends})[..., :{}]", count.extent);
            return Some(format!("{name}_keys{indices} = {keys}; {name} = {sort}"));
        }
        if let Some(reduction) = &stage.reduction {
            let (result, call) = (reduction.builtin?.result, self.call(reduction)?);
            let (mut call, exprs) = (self.word(call, self.nest.exprs.dtype(result)), &mut self.nest.exprs);
            let is_guard =
                |id: &ExprId| matches!(*exprs.node(*id), Node::Select(holds, ..) if Some(holds) == reduction.guard);
            if let Some(guard) = reduction.guard.filter(|_| !exprs.reachable(&[element]).iter().any(is_guard)) {
                let unused = exprs.int(exprs.dtype(call), 0);
                call = exprs.select(guard, call, unused);
            }
            element = exprs.rewrite(&[element], &mut |_, old, new| if old == result { call } else { new })[0];
        }
        let (indices, value) = (self.binders(&stage.axes), self.text(element)?);
        Some(format!("{}{indices} = {value}", self.name(tensor)))
    }

    fn binders(&self, axes: &[Axis]) -> String {
        let binder = |axis: &Axis| format!("{} < {}", self.nest.exprs.var_name(axis.var), axis.extent);
        if axes.is_empty() {
            String::new()
        } else {
            format!("[{}]", axes.iter().map(binder).collect::<Vec<_>>().join(", "))
        }
    }

    fn call(&mut self, reduction: &Reduction) -> Option<String> {
        let (builtin, value) = (reduction.builtin?, reduction.values[0]);
        let mut arguments = reduction.values.iter().map(|&id| self.text(id)).collect::<Option<Vec<_>>>()?.join(", ");
        let reducer = if reduction.values.len() > 1 { self.declare(reduction)? } else { reduction.reducer.clone() };
        if let Some(mask) = reduction.mask {
            arguments += &format!(", where={}", self.text(mask)?);
        }
        if let Some(correction) = builtin.correction {
            arguments += &format!(", correction={}", Printer::written_out(&self.nest, correction));
        }
        if builtin.select_last_index {
            arguments += ", select_last_index=true";
        }
        let call = format!("{reducer}{}({arguments})", self.binders(&reduction.axes));
        let [from, to] = [value, builtin.result].map(|id| self.nest.exprs.dtype(id));
        let keeps_dtype = from == to && to.is_float() || reduction.reducer.starts_with("arg");
        Some(if keeps_dtype { call } else { format!("{}({call})", to.name()) })
    }

    /// Declares one of the compiler's own reducers, and gives its name.
    fn declare(&mut self, reduction: &Reduction) -> Option<String> {
        let mut name = reduction.reducer.clone();
        while self.source.contains(&name) {
            name.push('_');
        }
        let (fields, merged) = (&reduction.fields, &reduction.merge.as_ref()?.fields);
        let [state, new, other] = ["", "new_", "other."].map(|prefix| {
            let words = fields.iter().zip(&reduction.init);
            words
                .map(|(field, &init)| self.word(format!("{prefix}{field}"), self.nest.exprs.dtype(init)))
                .collect::<Vec<_>>()
        });
        let parameters: Vec<String> = fields.iter().map(|field| format!("new_{field}")).collect();
        let mut text = format!("reducer {name}({}) {{\n", parameters.join(", "));
        for (keyword, values, other) in
            [("init", &reduction.init, &new), ("step", merged, &new), ("merge", merged, &other)]
        {
            let values = self.nest.exprs.with_states(values, &state, other);
            let assignments =
                fields.iter().zip(values).map(|(field, value)| Some(format!("{field} = {}", self.text(value)?)));
            text += &format!("  {keyword} {}\n", assignments.collect::<Option<Vec<_>>>()?.join(", "));
        }
        let result = self.nest.exprs.with_states(&[reduction.builtin?.result], &state, &[])[0];
        text += &format!("  result {}\n}}\n", self.text(result)?);
        if !self.declarations.contains(&text) {
            self.declarations.push(text);
        }
        Some(name)
    }

    /// An expression that prints as `text`.
    fn word(&mut self, text: String, dtype: DType) -> ExprId {
        let (span, id) = (self.nest.exprs.at, TensorId(self.nest.buffers.len()));
        self.nest.buffers.push(Tensor { name: text, dtype, shape: Vec::new(), role: Role::Temporary, span });
        self.nest.exprs.load(id, dtype, Vec::new())
    }

    /// The text of an expression, which has that expression's dtype even if it is made of literals.
    fn text(&mut self, root: ExprId) -> Option<String> {
        let mut root = self.nest.exprs.rewrite(&[root], &mut |exprs, _, id| match *exprs.node(id) {
            Node::Checked(value, _) => exprs.cast(value, exprs.dtype(id)),
            _ => id,
        })[0];
        // For each node: how many nodes it is written with, how deep they nest, and whether it is weak.
        let mut known: FxHashMap<ExprId, (usize, usize, bool)> = FxHashMap::default();
        let mut words: FxHashMap<ExprId, ExprId> = FxHashMap::default();
        let mut is_weak = false;
        for id in self.nest.exprs.reachable(&[root]) {
            let (node, dtype) = (self.nest.exprs.node(id).clone(), self.nest.exprs.dtype(id));
            let (mut size, mut depth) = (1, 1);
            node.visit_operands(&mut |operand| {
                (size, depth) = (size + known[&operand].0, depth.max(known[&operand].1 + 1));
            });
            is_weak = match &node {
                Node::Select(_, then, otherwise) => known[then].2 && known[otherwise].2,
                Node::Apply(_, operands) => operands.iter().all(|operand| known[operand].2),
                _ => matches!(node, Node::Const(_)),
            };
            known.insert(id, (size, depth, is_weak));
            if size > MAX_WRITTEN_NODES || depth > MAX_DEPTH {
                return None;
            }
            let text = match node {
                Node::Const(value) if !value.as_f64().is_finite() => literal(value),
                Node::Apply(Op::Bitcast, operands) => {
                    format!("bitcast({}, \"{}\")", self.with_words(operands[0], &words), dtype.name())
                }
                // The cast that asked for a wrap has left no node.
                Node::Apply(Op::Add | Op::Sub | Op::Mul | Op::Square | Op::Pow | Op::Shl, _) if dtype.bytes() < 4 => {
                    format!("{}({})", dtype.name(), self.with_words(id, &words))
                }
                _ => continue,
            };
            words.insert(id, self.word(text, dtype));
        }
        let dtype = self.nest.exprs.dtype(root);
        if is_weak && dtype != DType::Bool {
            let text = format!("{}({})", dtype.name(), self.with_words(root, &words));
            root = self.word(text, dtype);
        }
        Some(self.with_words(root, &words))
    }

    fn with_words(&mut self, id: ExprId, words: &FxHashMap<ExprId, ExprId>) -> String {
        let id = self.nest.exprs.rewrite(&[id], &mut |_, old, new| *words.get(&old).unwrap_or(&new))[0];
        Printer::written_out(&self.nest, id)
    }
}

fn literal(value: Scalar) -> String {
    match value.as_f64() {
        number if number.is_nan() => "nan".into(),
        number if number.is_infinite() => if number < 0.0 { "-inf" } else { "inf" }.into(),
        _ => value.to_string(),
    }
}
