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

const PLAIN: &str = "X, axis=None, keepdims=false, exclude=false, where=None";
const SPREAD: &str = "X, axis=None, keepdims=false, exclude=false, where=None, correction=0";
const POSITION: &str = "X, axis=None, keepdims=false, exclude=false, where=None, select_last_index=false";

#[rustfmt::skip]
const FUNCTIONS: &[(Category, &str, &str, &str)] = {
    use Category::*;
    &[
        (Element, "where", "c, a, b", "`a if c else b`."),
        (Element, "clamp", "x, min=None, max=None", "`minimum(maximum(x, min), max)`."),
        (Reduction, "sum", PLAIN, "The sum; `i64` for integers and bools."),
        (Reduction, "prod", PLAIN, "The product; `i64` for integers and bools."),
        (Reduction, "mean", PLAIN, "The arithmetic mean."),
        (Reduction, "max", PLAIN, "The largest element; NaN if any is. `max(a, b)` of two elements is `maximum`."),
        (Reduction, "min", PLAIN, "The smallest element; NaN if any is. `min(a, b)` of two elements is `minimum`."),
        (Reduction, "any", PLAIN, "Whether some element is not zero."),
        (Reduction, "all", PLAIN, "Whether no element is zero."),
        (Reduction, "argmax", POSITION, "The position of the largest element, as `i32`; NaN beats every number."),
        (Reduction, "argmin", POSITION, "The position of the smallest element, as `i32`; NaN beats every number."),
        (Reduction, "var", SPREAD, "The variance: the squared deviations over `count - correction`."),
        (Reduction, "std", SPREAD, "The standard deviation: the square root of `var`."),
        (Reduction, "logsumexp", PLAIN, "`log(sum(exp(X)))`, without overflow on the way."),
        (Tensor, "transpose", "X, a=None, b=None", "Swaps two axes or, as `X.T` does, reverses all."),
        (Tensor, "permute", "X, axes", "Puts the axes in the listed order."),
        (Tensor, "reshape", "X, shape", "The same elements in another shape, where one extent may be -1."),
        (Tensor, "flatten", "X, start=0, end=-1", "Joins the axes from start to end into one."),
        (Tensor, "expand", "X, shape", "Broadcasts to a shape, where -1 keeps an extent."),
        (Tensor, "squeeze", "X, axis=None", "Drops the given axes, or all, where the extent is 1."),
        (Tensor, "unsqueeze", "X, axis", "Adds an axis of extent 1."),
        (Tensor, "cat", "tensors, axis=0", "Joins a list of tensors along one of their axes."),
        (Tensor, "stack", "tensors, axis=0", "Joins a list of tensors of one shape along a new axis."),
        (Tensor, "chunk", "X, n, axis=0", "Cuts an axis into at most n pieces of `ceil(extent / n)`."),
        (Tensor, "embedding", "W, ids", "The row of W for each id."),
        (Tensor, "matmul", "A, B", "`A @ B`: the matrix product, batched and broadcast."),
        (Tensor, "einsum", "equation, ...", "A sum of products, with axes named by letters: `\"ij,jk->ik\"`."),
        (Tensor, "softmax", "X, axis=-1", "`exp(X)` over its sum along an axis, without overflow."),
        (Tensor, "log_softmax", "X, axis=-1", "`log(softmax(X))`, without underflow."),
        (Tensor, "cumsum", "X, axis", "The running sum along an axis."),
        (Tensor, "arange", "n", "0, 1, ..., n - 1, as `i64`."),
        (Tensor, "zeros", "shape", "`f32` zeros."),
        (Tensor, "ones", "shape", "`f32` ones."),
        (Tensor, "full", "shape, value", "One value in every place."),
        (Sample, "uniform", "lo, hi", "Evenly spread sample data, from lo up to but not including hi."),
        (Sample, "normal", "mean, sd", "Normally distributed sample data."),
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
            (Category::Cast, dtype.name(), "x", help)
        });
        let operators = Op::ALL.iter().filter(|op| op.is_function());
        let operators =
            operators.map(|op| (Category::Element, op.name(), if op.arity() == 1 { "x" } else { "a, b" }, op.help()));
        let rows = casts.chain(operators).chain(FUNCTIONS.iter().copied());
        rows.map(|(category, name, parameters, help)| Builtin { name, category, parameters, help })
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
pub(super) fn usual_spelling(option: &str) -> &str {
    match option {
        "dim" => "axis",
        "dims" => "axes",
        "keepdim" => "keepdims",
        "dim0" => "a",
        "dim1" => "b",
        "start_dim" => "start",
        "end_dim" => "end",
        "chunks" => "n",
        "fill_value" => "value",
        _ => option,
    }
}

/// The weak numbers that have names, which a program may take for its own.
pub(super) const CONSTANTS: [(&str, f64); 3] =
    [("inf", f64::INFINITY), ("nan", f64::NAN), ("pi", std::f64::consts::PI)];
