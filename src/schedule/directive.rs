//! Directives as data, and their text.

use std::fmt;

use crate::help;

/// Each directive's name, an example of it, and one line of help.
#[rustfmt::skip]
pub const DIRECTIVES: &[(&str, &str, &str)] = &[
    ("split", "split(i, io, ii, 8)", help("Splits a loop in two: i = io * 8 + ii.")),
    ("tile", "tile(i, j, io, jo, ii, ji, 4, 8)", help("Splits two loops, and orders them io, jo, ii, ji.")),
    ("reorder", "reorder(a, b, c)", help("Puts these loops in this order, outermost first.")),
    ("fuse", "fuse(i, j, ij)", help("Joins two adjacent loops of one kind.")),
    ("peel", "peel(i, head=1, tail=1)", help("Takes the first and last iterations out of a loop.")),
    ("unroll", "unroll(i, 4)", help("Unrolls a loop, in full or by a factor.")),
    ("vectorize", "vectorize(i, 8)", help("Runs a loop's iterations in SIMD lanes.")),
    ("parallel", "parallel(i)", help("Shares a loop's iterations among threads.")),
    ("rfactor", "rfactor(k, P)", help("Makes a stage with one partial result for each iteration of a reduction loop.")),
    ("precompute", "precompute(G, t, i)", help("Moves what depends on just these indices to a new stage, where it is computed once.")),
    ("contract", "contract(P, k)", help("Reduces over these indices first, in a new stage with the factors that depend on them.")),
    ("absorb", "absorb(H)", help("Takes over a stage that only this one reads, with its reduction.")),
    ("mirror", "mirror(T, i, j)", help("Computes one triangle of a symmetric reduction, in a new stage.")),
    ("trim", "trim(k)", help("Leaves out the part of a loop in which a condition leaves nothing to do.")),
    ("inline", "inline()", help("Computes each element where it is read, and stores nothing.")),
    ("compute_root", "compute_root()", help("Stores the stage whole, before its consumers run.")),
    ("compute_at", "compute_at(Y, io)", help("Computes just what one iteration of a consumer's loop reads.")),
    ("store_at", "store_at(Y, io)", help("Keeps computed values from one iteration to the next, within this loop.")),
    ("store_root", "store_root()", help("Keeps computed values from one iteration to the next, throughout.")),
    ("scatter", "scatter(b)", help("Reduces each element into the result that its key names, in one pass.")),
    ("scan", "scan(i)", help("Carries a running result along a loop, in one pass.")),
    ("cache_read", "cache_read(B, Bp, at=jo)", help("Copies what the inner loops read, in the order that they read it.")),
    ("cache_write", "cache_write(Cl, at=jo)", help("Lets the inner loops work in a local buffer, written out after them.")),
    ("layout", "layout(j, i)", help("Sets the order in which a stage is stored.")),
];

/// What a split does when its factor does not divide the extent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tail {
    #[default]
    Loop,
    Mask,
    Shift,
    Pad,
}

impl Tail {
    pub const ALL: [Tail; 4] = [Tail::Loop, Tail::Mask, Tail::Shift, Tail::Pad];

    pub fn name(self) -> &'static str {
        match self {
            Tail::Loop => "loop",
            Tail::Mask => "mask",
            Tail::Shift => "shift",
            Tail::Pad => "pad",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Directive {
    Split {
        whole: String,
        outer: String,
        inner: String,
        factor: i64,
        tail: Tail,
    },
    Tile {
        whole: [String; 2],
        outer: [String; 2],
        inner: [String; 2],
        factors: [i64; 2],
        tail: Tail,
    },
    Reorder(Vec<String>),
    Fuse {
        outer: String,
        inner: String,
        fused: String,
    },
    Peel {
        name: String,
        head: i64,
        tail: i64,
    },
    Unroll(String, Option<i64>),
    Vectorize(String, Option<i64>),
    Parallel(String),
    Rfactor {
        name: String,
        partial: String,
    },
    Precompute {
        stage: String,
        indices: Vec<String>,
    },
    Contract {
        stage: String,
        indices: Vec<String>,
    },
    Absorb(String),
    Mirror {
        stage: String,
        indices: Vec<String>,
    },
    Trim {
        index: String,
        tests: Vec<String>,
    },
    Inline,
    ComputeRoot,
    ComputeAt {
        stage: String,
        name: String,
    },
    StoreAt {
        stage: String,
        name: String,
    },
    StoreRoot,
    Scatter(String),
    Scan(String),
    /// With `using`, only the reads that depend on that loop go through the cache.
    CacheRead {
        source: String,
        cache: String,
        at: Option<String>,
        using: Option<String>,
    },
    CacheWrite {
        cache: String,
        at: Option<String>,
    },
    Layout(Vec<String>),
}

impl Directive {
    /// Whether it changes which stages there are, and so is applied before all others.
    pub fn restructures(&self) -> bool {
        matches!(
            self,
            Directive::Precompute { .. }
                | Directive::Contract { .. }
                | Directive::Absorb(_)
                | Directive::Mirror { .. }
                | Directive::Trim { .. }
        )
    }
}

impl fmt::Display for Directive {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let tail_text =
            |tail: &Tail| if *tail == Tail::Loop { String::new() } else { format!(", tail=\"{}\"", tail.name()) };
        let count = |count: &Option<i64>| count.map(|count| format!(", {count}")).unwrap_or_default();
        let option =
            |key: &str, name: &Option<String>| name.as_ref().map(|name| format!(", {key}={name}")).unwrap_or_default();
        let rest = |names: &[String]| names.iter().map(|name| format!(", {name}")).collect::<String>();
        match self {
            Directive::Split { whole, outer, inner, factor, tail } => {
                write!(out, "split({whole}, {outer}, {inner}, {factor}{})", tail_text(tail))
            }
            Directive::Tile { whole, outer, inner, factors: [rows, columns], tail } => {
                let names = [whole, outer, inner].map(|pair| pair.join(", ")).join(", ");
                write!(out, "tile({names}, {rows}, {columns}{})", tail_text(tail))
            }
            Directive::Reorder(names) => write!(out, "reorder({})", names.join(", ")),
            Directive::Fuse { outer, inner, fused } => write!(out, "fuse({outer}, {inner}, {fused})"),
            Directive::Peel { name, head, tail } => write!(out, "peel({name}, head={head}, tail={tail})"),
            Directive::Unroll(name, factor) => write!(out, "unroll({name}{})", count(factor)),
            Directive::Vectorize(name, lanes) => write!(out, "vectorize({name}{})", count(lanes)),
            Directive::Parallel(name) => write!(out, "parallel({name})"),
            Directive::Rfactor { name, partial } => write!(out, "rfactor({name}, {partial})"),
            Directive::Precompute { stage, indices } => write!(out, "precompute({stage}{})", rest(indices)),
            Directive::Contract { stage, indices } => write!(out, "contract({stage}{})", rest(indices)),
            Directive::Absorb(stage) => write!(out, "absorb({stage})"),
            Directive::Mirror { stage, indices } => write!(out, "mirror({stage}{})", rest(indices)),
            Directive::Trim { index, tests } => write!(out, "trim({index}{})", rest(tests)),
            Directive::Inline => write!(out, "inline()"),
            Directive::ComputeRoot => write!(out, "compute_root()"),
            Directive::ComputeAt { stage, name } => write!(out, "compute_at({stage}, {name})"),
            Directive::StoreAt { stage, name } => write!(out, "store_at({stage}, {name})"),
            Directive::StoreRoot => write!(out, "store_root()"),
            Directive::Scatter(name) => write!(out, "scatter({name})"),
            Directive::Scan(name) => write!(out, "scan({name})"),
            Directive::CacheRead { source, cache, at, using } => {
                write!(out, "cache_read({source}, {cache}{}{})", option("at", at), option("using", using))
            }
            Directive::CacheWrite { cache, at } => write!(out, "cache_write({cache}{})", option("at", at)),
            Directive::Layout(names) => write!(out, "layout({})", names.join(", ")),
        }
    }
}
