//! Random reads: subscripts and gathers in index form, views and products in whole-tensor form.

use nestling::internals::ir::DType;

use super::generator::{Generator, Space};

fn with_extent(shape: &[i64], axis: usize, extent: i64) -> Vec<i64> {
    [&shape[..axis], &[extent], &shape[axis + 1..]].concat()
}

pub fn inserted(shape: &[i64], axis: usize, extent: i64) -> Vec<i64> {
    [&shape[..axis], &[extent], &shape[axis..]].concat()
}

impl Generator {
    pub fn element(&mut self, dtype: DType, indices: &[(String, i64)]) -> String {
        if self.random.u8(..10) == 0 {
            return format!("{}({} * 3 - {})", dtype.name(), self.pick(indices).0, self.pick(indices).0);
        }
        if let Some((stage, _, shape)) = self.earlier_stage().filter(|stage| !stage.2.contains(&0)) {
            let subscripts: Vec<String> =
                shape.iter().map(|&extent| self.subscript_in_range(extent, indices)).collect();
            return format!("{}({stage}[{}])", dtype.name(), subscripts.join(", "));
        }
        let mut used: Vec<_> = indices.iter().filter(|_| self.random.u8(..5) > 0).collect();
        if self.random.u8(..4) == 0 {
            self.random.shuffle(&mut used);
        }
        let (mut shape, mut subscripts, mut guards) = (Vec::new(), Vec::new(), Vec::new());
        for (index, extent) in used {
            let (other, other_extent) = self.pick(indices);
            let (subscript, extent) = match self.random.u8(..16) {
                0 => (format!("{} - {index}", extent - 1), *extent),
                1 => (format!("{index} * {} + 1", self.random.i64(2..5)), extent * 4 + 1),
                2 => (format!("{index} + {other}"), extent + other_extent),
                3 => (format!("{index} // 2"), *extent),
                4 => (self.subscript_in_range(5, indices), 5),
                choice @ (5 | 6) => {
                    let shifted = format!("{index} + {}", self.pick(&["-1", "1", "-2", "3"]));
                    let subscript = if choice == 5 { shifted } else { self.id(index, *extent) };
                    guards.push(format!("0 <= {subscript} < {extent}"));
                    (subscript, *extent)
                }
                _ => (index.clone(), *extent),
            };
            subscripts.push(subscript);
            shape.push(extent);
        }
        let read = format!("{}[{}]", self.tensor(dtype, &shape), subscripts.join(", "));
        if guards.is_empty() { read } else { format!("({read} if {} else true)", guards.join(" and ")) }
    }

    /// An integer read from a tensor.
    fn id(&mut self, index: &str, extent: i64) -> String {
        let dtype = self.dtype(DType::is_integer);
        format!("{}[{index}]", self.tensor(dtype, &[extent]))
    }

    /// A subscript in `0..extent`.
    fn subscript_in_range(&mut self, extent: i64, indices: &[(String, i64)]) -> String {
        if let Some((index, _)) = indices.iter().find(|index| index.1 == extent).filter(|_| self.random.bool()) {
            return index.clone();
        }
        let (index, index_extent) = self.pick(indices);
        let free = if self.random.u8(..3) == 0 {
            let id = self.id(&index, index_extent);
            // A literal must fit the dtype that it meets, which may be `i8`.
            if extent > 127 { format!("i32({id})") } else { id }
        } else {
            format!("({index} + {})", self.random.i64(-2..3))
        };
        if self.random.bool() { format!("{free} % {extent}") } else { format!("clamp({free}, 0, {})", extent - 1) }
    }

    pub fn whole_leaf(&mut self, dtype: DType, shape: &[i64]) -> String {
        let (name, count) = (dtype.name(), shape.iter().product::<i64>());
        match self.earlier_stage() {
            Some((stage, _, stage_shape)) if stage_shape == shape => format!("{name}({stage})"),
            Some((stage, _, stage_shape)) if stage_shape.iter().product::<i64>() >= count => {
                format!("{name}(reshape(flatten({stage})[:{count}], {shape:?}))")
            }
            _ if self.random.u8(..12) == 0 => format!("{name}(reshape(arange({count}), {shape:?}))"),
            _ => self.tensor(dtype, shape),
        }
    }

    pub fn whole(&mut self, dtype: DType, shape: &[i64], depth: usize) -> String {
        self.expression(dtype, &Space::Whole(shape.to_vec()), depth)
    }

    /// As [`Generator::whole`], with values whose sums and products are exact.
    fn summable(&mut self, dtype: DType, shape: &[i64], depth: usize) -> String {
        let value = self.whole(dtype, shape, depth);
        if dtype.is_float() { format!("whole({value})") } else { value }
    }

    pub fn rearranged(&mut self, dtype: DType, shape: &[i64], depth: usize) -> String {
        let other = self.extent(Space::Whole(shape.to_vec()).size());
        if shape.is_empty() {
            return format!("{}[-1]", self.whole(dtype, &[other.max(1)], depth));
        }
        let axis = self.random.usize(..shape.len());
        let (extent, before) = (shape[axis], ":, ".repeat(axis));
        let without = [&shape[..axis], &shape[axis + 1..]].concat();
        match self.random.u8(..15) {
            0 => {
                let mut order: Vec<usize> = (0..shape.len()).collect();
                self.random.shuffle(&mut order);
                let operand_shape: Vec<i64> = (0..shape.len())
                    .map(|axis| shape[order.iter().position(|&source| source == axis).unwrap()])
                    .collect();
                format!("permute({}, {order:?})", self.whole(dtype, &operand_shape, depth))
            }
            1 => {
                let step = self.pick(&[-1i64, -1, 2, -2, 3, 4]);
                format!(
                    "{}[{before}::{step}]",
                    self.whole(dtype, &with_extent(shape, axis, extent * step.abs()), depth)
                )
            }
            2 => format!("{}[{before}1:-1]", self.whole(dtype, &with_extent(shape, axis, extent + 2), depth)),
            3 if extent > 1 && self.random.bool() => {
                let kept = self.random.i64(1..extent);
                let (start, mut widths) = (self.random.i64(0..=extent - kept), vec![[0, 0]; shape.len()]);
                widths[axis] = [start, extent - kept - start];
                let mode = self.pick(&["constant", "edge", "reflect", "wrap"]);
                format!("pad({}, {widths:?}, \"{mode}\")", self.whole(dtype, &with_extent(shape, axis, kept), depth))
            }
            3 => format!("{}[{before}1]", self.whole(dtype, &inserted(shape, axis, 3), depth)),
            4 => {
                let mut operand_shape = shape.to_vec();
                self.random.shuffle(&mut operand_shape);
                format!("reshape({}, {shape:?})", self.whole(dtype, &operand_shape, depth))
            }
            5 => format!("expand(unsqueeze({}, {axis}), {shape:?})", self.whole(dtype, &without, depth)),
            6 if (1..5).contains(&extent) => {
                let pieces: Vec<String> = (0..extent).map(|_| self.whole(dtype, &without, depth)).collect();
                format!("stack([{}], {axis})", pieces.join(", "))
            }
            6 | 7 => {
                let first = self.random.i64(0..=extent);
                let second = self.random.i64(0..=extent - first);
                let pieces = [first, second, extent - first - second]
                    .map(|part| self.whole(dtype, &with_extent(shape, axis, part), depth));
                format!("cat([{}], {axis})", pieces.join(", "))
            }
            8 => format!("chunk({}, 2, {axis})[1]", self.whole(dtype, &with_extent(shape, axis, 2 * extent), depth)),
            9 => {
                let ids = self.dtype(DType::is_integer);
                let table = self.whole(dtype, &inserted(&shape[axis..], 0, 3), depth);
                format!("embedding({table}, {} % 3)", self.whole(ids, &shape[..axis], depth))
            }
            10 => format!("{}(cumsum({}, {axis}))", dtype.name(), self.summable(dtype, shape, depth)),
            11 => format!("sort({}, {axis}, {})", self.whole(dtype, shape, depth), self.random.bool()),
            12 => {
                let (name, sorted) = (self.pick(&["top", "top_at"]), self.dtype(|_| true));
                let operand = self.whole(sorted, &with_extent(shape, axis, extent + other), depth);
                format!("{}({name}({operand}, {extent}, {axis}, {}))", dtype.name(), self.random.bool())
            }
            _ => self.matrix_product(dtype, shape, other, depth),
        }
    }

    /// A product of this shape, with `@` or `einsum`, that sums over `inner` terms.
    fn matrix_product(&mut self, dtype: DType, shape: &[i64], inner: i64, depth: usize) -> String {
        let last = shape.len() - 1;
        // Narrow products must not wrap, though their sum may.
        let mask = if dtype.is_integer() && dtype.bytes() < 4 { " % 11" } else { "" };
        let left = self.summable(dtype, &with_extent(shape, last, inner), depth) + mask;
        let product = if self.random.bool() {
            format!("({left}) @ ({}{mask})", self.summable(dtype, &[inner, shape[last]], depth))
        } else {
            format!("einsum('...k,jk->...j', {left}, {}{mask})", self.summable(dtype, &[shape[last], inner], depth))
        };
        format!("{}({product})", dtype.name())
    }
}
