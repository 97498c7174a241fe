//! The table of built-in functions. The checker, completion, the builder and the manual follow from it.

use crate::ir::{DType, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// A dtype, whose name casts.
    Cast,
    /// A function of elements, which broadcasts.
    Element,
    /// Called as `sum[k](...)` or as `sum(X, ...)`.
    Reduction,
    /// A function of whole tensors.
    Tensor,
    /// Sample data, after an input's `~`.
    Sample,
}

#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    pub name: &'static str,
    pub category: Category,
    /// As the manual shows them, defaults included. `...` stands for any number more.
    pub parameters: &'static str,
    pub help: &'static str,
}

// The parameter lists that reductions share.
const BASIC: &str = "X, axis=None, keepdims=false, exclude=false, where=None";
const VARIANCE: &str = "X, axis=None, keepdims=false, exclude=false, where=None, correction=0";
const POSITION: &str = "X, axis=None, keepdims=false, exclude=false, where=None, select_last_index=false";

const fn row(category: Category, name: &'static str, parameters: &'static str, help: &'static str) -> Builtin {
    Builtin { name, category, parameters, help: crate::help(help) }
}

#[rustfmt::skip]
const FUNCTIONS: &[Builtin] = {
    use Category::*;
    &[
        row(Element, "where", "c, a, b", "`a if c else b`."),
        row(Element, "clamp", "x, min=None, max=None", "`minimum(maximum(x, min), max)`."),
        row(Element, "bitcast", "x, dtype", "The same bits as another dtype of equal width, such as `\"u32\"`."),
        row(Element, "detach", "x", "`x`, through which no gradient flows."),
        row(Reduction, "sum", BASIC, "The sum; `i64` for integers and bools."),
        row(Reduction, "prod", BASIC, "The product; `i64` for integers and bools."),
        row(Reduction, "mean", BASIC, "The arithmetic mean."),
        row(Reduction, "max", BASIC, "The largest element; NaN if any is. `max(a, b)` of two elements is `maximum`."),
        row(Reduction, "min", BASIC, "The smallest element; NaN if any is. `min(a, b)` of two elements is `minimum`."),
        row(Reduction, "any", BASIC, "Whether some element is not zero."),
        row(Reduction, "all", BASIC, "Whether no element is zero."),
        row(Reduction, "argmax", POSITION, "The position of the largest element, as `i32`; NaN beats every number."),
        row(Reduction, "argmin", POSITION, "The position of the smallest element, as `i32`; NaN beats every number."),
        row(Reduction, "var", VARIANCE, "The variance: the squared deviations over `count - correction`."),
        row(Reduction, "std", VARIANCE, "The standard deviation: the square root of `var`."),
        row(Reduction, "logsumexp", BASIC, "`log(sum(exp(X)))`, without overflow on the way."),
        row(Tensor, "transpose", "X, a=None, b=None", "Swaps two axes or, as `X.T` does, reverses all."),
        row(Tensor, "permute", "X, axes", "Puts the axes in the listed order."),
        row(Tensor, "reshape", "X, shape", "The same elements in another shape, where one extent may be -1."),
        row(Tensor, "flatten", "X, start=0, end=-1", "Joins the axes from start to end into one."),
        row(Tensor, "expand", "X, shape", "Broadcasts to a shape, where -1 keeps an extent."),
        row(Tensor, "squeeze", "X, axis=None", "Drops the given axes, or all, where the extent is 1."),
        row(Tensor, "unsqueeze", "X, axis", "Adds an axis of extent 1."),
        row(Tensor, "cat", "tensors, axis=0", "Joins a list of tensors along one of their axes."),
        row(Tensor, "stack", "tensors, axis=0", "Joins a list of tensors of one shape along a new axis."),
        row(Tensor, "pad", "X, widths, mode=\"constant\", value=0", "Adds a border, as `numpy.pad` does."),
        row(Tensor, "chunk", "X, n, axis=0", "Cuts an axis into at most n pieces of `ceil(extent / n)`."),
        row(Tensor, "embedding", "W, ids", "The row of W for each id."),
        row(Tensor, "matmul", "A, B", "`A @ B`: the matrix product, batched and broadcast."),
        row(Tensor, "einsum", "equation, ...", "A sum of products, with axes named by letters: `\"ij,jk->ik\"`."),
        row(Tensor, "softmax", "X, axis=-1, where=None", "`exp(X)` over its sum along an axis, without overflow."),
        row(Tensor, "log_softmax", "X, axis=-1, where=None", "`log(softmax(X))`, without underflow."),
        row(Tensor, "cumsum", "X, axis", "The running sum along an axis."),
        row(Tensor, "sort", "X, axis=-1, descending=false", "The values in order along an axis. It is stable, and NaN is the largest."),
        row(Tensor, "argsort", "X, axis=-1, descending=false", "The positions of the sorted values, as `i32`."),
        row(Tensor, "topk", "X, k, axis=-1, largest=true", "Two results: the k largest or smallest values in order, and their positions."),
        row(Tensor, "grad", "loss, ...", "The gradient of a 0-d float with respect to each of the named tensors."),
        row(Tensor, "arange", "n", "0, 1, ..., n - 1, as `i64`."),
        row(Tensor, "zeros", "shape", "`f32` zeros."),
        row(Tensor, "ones", "shape", "`f32` ones."),
        row(Tensor, "full", "shape, value", "One value in every place."),
        row(Sample, "uniform", "lo, hi", "Evenly spread sample data, from lo up to but not including hi."),
        row(Sample, "normal", "mean, sd", "Normally distributed sample data."),
    ]
};

impl Builtin {
    pub fn all() -> impl Iterator<Item = Builtin> {
        let casts = DType::ALL.into_iter().map(|dtype| {
            let help = match dtype {
                DType::Bool => "Casts to bool: `x != 0`.",
                _ if dtype.is_float() => "Casts to a float, rounding to the nearest.",
                _ => "Casts to an integer: an integer wraps; a float truncates and saturates, and NaN gives 0.",
            };
            row(Category::Cast, dtype.name(), "x", help)
        });
        let operators = Op::ALL.iter().filter(|op| op.is_function());
        let operators = operators.map(|&op| {
            let parameters = if op == Op::Gelu { "x, approximate=\"none\"" } else { ["x", "a, b"][op.arity() - 1] };
            row(Category::Element, op.name(), parameters, op.help())
        });
        casts.chain(operators).chain(FUNCTIONS.iter().copied())
    }

    pub fn find(name: &str) -> Option<Builtin> {
        Self::all().find(|builtin| builtin.name == name)
    }

    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.parameters)
    }

    /// Each parameter's name, and whether it has a default.
    pub(super) fn parameter_list(&self) -> Vec<(&'static str, bool)> {
        let parameters = self.parameters.split(", ");
        parameters.map(|text| text.split_once('=').map_or((text, false), |(name, _)| (name, true))).collect()
    }
}

/// The options of the built-in reduction `name`, or with `None` those of a program's own reducer.
pub(super) fn reduction_options(name: Option<&str>, has_indices: bool) -> Vec<&'static str> {
    let parameters = Builtin::find(name.unwrap_or("sum")).map(|builtin| builtin.parameter_list()).unwrap_or_default();
    let options = parameters.into_iter().map(|(name, _)| name);
    options.skip_while(|&name| name != if has_indices { "where" } else { "axis" }).collect()
}

/// The table's name for an option that PyTorch spells differently.
pub(super) fn canonical_option(option: &str) -> &str {
    match option {
        "dim" => "axis",
        "dims" => "axes",
        "keepdim" => "keepdims",
        "dim0" => "a",
        "dim1" => "b",
        "start_dim" => "start",
        "end_dim" => "end",
        "chunks" => "n",
        "fill_value" | "constant_values" => "value",
        "pad_width" => "widths",
        _ => option,
    }
}

/// The built-in constants. They are weak numbers, and a program may define the same names itself.
pub(super) const CONSTANTS: [(&str, f64); 3] =
    [("inf", f64::INFINITY), ("nan", f64::NAN), ("pi", std::f64::consts::PI)];
