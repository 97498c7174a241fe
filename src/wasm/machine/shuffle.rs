//! Builds a vector from the bytes of other vectors.
//!
//! Wasm's `i8x16.shuffle` takes any bytes of two vectors, but an engine makes a single machine instruction of it only
//! for some patterns. So a request is tried against these forms, in order. With `a` and `b` of four lanes each:
//!
//! | form | example | instructions |
//! |---|---|---|
//! | all sources are constants | | none: the result is a constant |
//! | one vector as it is | `a0 a1 a2 a3` | none |
//! | consecutive bytes of one or two vectors | `a1 a2 a3 b0` | one shuffle |
//! | an interleaving | `a0 b0 a1 b1` | a tree of shuffles that interleave halves |
//! | any whole 32-bit lanes | `a0 a2 b0 b2` | one shuffle, and one more for each source after the second |
//! | anything else | every third byte | a swizzle for each source, joined by `or` |
//!
//! Equal shuffles are one value, so the vectors of a transpose share their intermediate steps. A 4 × 4 transpose takes
//! 8 shuffles.

use super::Opcode::*;
use super::graph::NodeKind;
use super::{Graph, Type, ValueId};

/// Where one byte of a vector comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Byte {
    /// The byte will not be read, so it may hold anything.
    Any,
    Zero,
    Of(ValueId, u8),
}

/// A vector, and the byte in it at which an element begins.
pub type Element = (ValueId, usize);

impl Graph {
    /// Builds a vector with lanes of `width` bytes, in which lane `n` holds `element(n)`. Elements have `size` bytes,
    /// and are zero-extended if that is less than `width`. A lane without an element may hold anything.
    pub fn assemble_lanes(&mut self, size: usize, width: usize, element: &dyn Fn(usize) -> Option<Element>) -> ValueId {
        if let Some((vector, 0)) = element(0).filter(|_| size == width)
            && !matches!(self.node(vector).key.kind, NodeKind::Shuffle(_))
            && (1..16 / width).all(|lane| element(lane).is_none_or(|source| source == (vector, lane * width)))
        {
            return vector;
        }
        self.assemble(std::array::from_fn(|i| match element(i / width) {
            None => Byte::Any,
            Some(_) if i % width >= size => Byte::Zero,
            Some((vector, start)) => Byte::Of(vector, (start + i % width) as u8),
        }))
    }

    /// If all the bytes come from one shuffle, and it took them from one of its operands, takes them from that operand
    /// directly. It does not do so if the shuffle's result can be used as it is and the operand cannot.
    fn look_through_shuffle(&self, bytes: [Byte; 16]) -> [Byte; 16] {
        let [source] = sources_of(&bytes)[..] else { return bytes };
        let key = &self.node(source).key;
        let NodeKind::Shuffle(picks) = key.kind else { return bytes };
        let earlier = bytes.map(|byte| match byte {
            Byte::Of(_, i) => Byte::Of(key.operands()[picks[i as usize] as usize / 16], picks[i as usize] % 16),
            _ => byte,
        });
        let is_in_place = matches_pattern(&bytes, &|i| Byte::Of(source, i as u8));
        let is_better = !is_in_place || matches_pattern(&earlier, &|i| Byte::Of(sources_of(&earlier)[0], i as u8));
        if sources_of(&earlier).len() == 1 && is_better { earlier } else { bytes }
    }

    /// If `vector` is a shuffle that moved this lane as a whole, returns the vector and the lane that it came from.
    pub(super) fn lane_before(&self, vector: ValueId, width: usize, lane: usize) -> Option<(ValueId, usize)> {
        let key = &self.node(vector).key;
        let NodeKind::Shuffle(picks) = key.kind else { return None };
        let first = picks[lane * width] as usize;
        let is_whole = first.is_multiple_of(width) && (0..width).all(|i| picks[lane * width + i] as usize == first + i);
        is_whole.then(|| (key.operands()[first / 16], first % 16 / width))
    }

    fn assemble(&mut self, bytes: [Byte; 16]) -> ValueId {
        let bytes = self.look_through_shuffle(bytes);
        let sources = sources_of(&bytes);
        if sources.iter().all(|&source| self.as_constant(source).is_some()) {
            let known = bytes.map(|byte| match byte {
                Byte::Of(source, i) => {
                    self.as_constant(source).expect("every source is a constant").to_le_bytes()[i as usize]
                }
                _ => 0,
            });
            return self.intern(NodeKind::Const(known), Type::V128, &[]);
        }
        if let Some(vector) = self.try_consecutive(&bytes, &sources).or_else(|| self.try_interleave(&bytes, &sources)) {
            return vector;
        }
        match words(&bytes) {
            Some(words) => self.word_shuffles(words, &sources),
            None => self.swizzles(&bytes, &sources),
        }
    }

    fn shuffle(&mut self, a: ValueId, b: ValueId, pick: &dyn Fn(usize) -> usize) -> ValueId {
        self.intern(NodeKind::Shuffle(std::array::from_fn(|i| pick(i) as u8)), Type::V128, &[a, b])
    }

    /// Matches one vector as it is, or consecutive bytes of one or two vectors.
    fn try_consecutive(&mut self, bytes: &[Byte; 16], sources: &[ValueId]) -> Option<ValueId> {
        let (i, start) = bytes.iter().enumerate().find_map(|(i, byte)| match byte {
            Byte::Of(_, start) => Some((i, *start as usize)),
            _ => None,
        })?;
        let (shift, pair) = ((start + 16 - i) % 16, [sources[0], sources[sources.len() - 1]]);
        matches_pattern(bytes, &|i| Byte::Of(pair[(i + shift) / 16], ((i + shift) % 16) as u8))
            .then(|| if shift == 0 { pair[0] } else { self.shuffle(pair[0], pair[1], &|i| i + shift) })
    }

    /// Matches elements that are taken from the sources in rotation. Each step of the tree interleaves whole halves, so
    /// the vectors of a transpose or of interleaved channels share their steps.
    fn try_interleave(&mut self, bytes: &[Byte; 16], sources: &[ValueId]) -> Option<ValueId> {
        let Byte::Of(_, start) = bytes[0] else { return None };
        let (count, mut start) = (sources.len().next_power_of_two(), start as usize);
        let source = |which: usize| sources[which.min(sources.len() - 1)];
        let mut width = [8, 4, 2, 1].into_iter().find(|&width| {
            let expected =
                |i: usize| Byte::Of(source(i / width % count), (start + i / width / count * width + i % width) as u8);
            count > 1 && width * count <= 16 && start % (16 / count) == 0 && matches_pattern(bytes, &expected)
        })?;
        let mut vectors: Vec<ValueId> = (0..count).map(source).collect();
        while vectors.len() > 1 {
            vectors = vectors.chunks(2).map(|pair| self.interleaved(pair[0], pair[1], width)[start / 8]).collect();
            (width, start) = (width * 2, start % 8 * 2);
        }
        Some(vectors[0])
    }

    /// Interleaves the low halves of `a` and `b`, and their high halves. If both results are used, they are emitted
    /// together, after which the registers of `a` and `b` are free.
    fn interleaved(&mut self, a: ValueId, b: ValueId, width: usize) -> [ValueId; 2] {
        let made_from = self.size();
        let halves =
            [0, 8].map(|half| self.shuffle(a, b, &|i| i / width % 2 * 16 + half + i / width / 2 * width + i % width));
        self.bundle(&halves, made_from);
        halves
    }

    /// Builds a vector of 32-bit lanes. Each shuffle merges one more source into the result.
    fn word_shuffles(&mut self, mut words: [Option<(ValueId, usize)>; 4], sources: &[ValueId]) -> ValueId {
        let mut result = sources[0];
        for &source in &sources[usize::from(sources.len() > 1)..] {
            let picks: [usize; 4] = std::array::from_fn(|lane| match words[lane] {
                Some((from, word)) if from == result => word,
                Some((from, word)) if from == source => 4 + word,
                _ => lane,
            });
            let joined = self.shuffle(result, source, &|i| picks[i / 4] * 4 + i % 4);
            for (lane, word) in words.iter_mut().enumerate() {
                if word.is_some_and(|(from, _)| from == result || from == source) {
                    *word = Some((joined, lane));
                }
            }
            result = joined;
        }
        result
    }

    /// The general case. It uses swizzles because V8 rebuilds the pattern of an irregular shuffle at each use, whereas
    /// the pattern of a swizzle is a value and can be hoisted.
    fn swizzles(&mut self, bytes: &[Byte; 16], sources: &[ValueId]) -> ValueId {
        let mut result = self.constant(Type::V128, 0);
        for &source in sources {
            let pattern = self.vector(1, &|i| match bytes[i] {
                Byte::Of(from, byte) if from == source => byte.into(),
                _ => 0x80,
            });
            let picked = self.op(i8x16_swizzle, &[source, pattern]);
            result = self.op(v128_or, &[result, picked]);
        }
        result
    }
}

/// The distinct vectors that the bytes come from, in order of first use.
fn sources_of(bytes: &[Byte; 16]) -> Vec<ValueId> {
    let mut sources = Vec::new();
    for byte in bytes {
        if let Byte::Of(source, _) = byte
            && !sources.contains(source)
        {
            sources.push(*source);
        }
    }
    sources
}

/// Whether every byte that matters is the `expected` one.
fn matches_pattern(bytes: &[Byte; 16], expected: &dyn Fn(usize) -> Byte) -> bool {
    bytes.iter().enumerate().all(|(i, &byte)| byte == Byte::Any || byte == expected(i))
}

/// The same request in 32-bit lanes, if it moves only whole lanes of that width.
fn words(bytes: &[Byte; 16]) -> Option<[Option<(ValueId, usize)>; 4]> {
    let words: [Option<(ValueId, usize)>; 4] = std::array::from_fn(|lane| match bytes[4 * lane] {
        Byte::Of(source, start) => Some((source, start as usize / 4)),
        _ => None,
    });
    let expected = |i: usize| words[i / 4].map_or(Byte::Any, |(from, word)| Byte::Of(from, (word * 4 + i % 4) as u8));
    matches_pattern(bytes, &expected).then_some(words)
}
