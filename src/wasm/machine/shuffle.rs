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
//! | any whole 32-bit lanes | `a0 a2 b0 b2` | one shuffle if each half has one source, and otherwise up to three |
//! | the same bytes of each source | every third byte | a swizzle for each source, and then an interleaving |
//! | anything else | | a swizzle for each source, joined by `or` |
//!
//! Equal shuffles are one value, so the vectors of a transpose share their intermediate steps. A 4 × 4 transpose takes
//! 8 shuffles. A request also looks through earlier shuffles, so channels that are taken apart and put together again
//! are moved only once.

use super::Opcode::*;
use super::graph::NodeKind;
use super::{Graph, Type, ValueId};

/// Through how many shuffles a request looks. That is enough to take apart and interleave 16 vectors.
const MAX_SHUFFLES_TRACED: usize = 6;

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
        self.assemble(
            size,
            std::array::from_fn(|i| match element(i / width) {
                None => Byte::Any,
                Some(_) if i % width >= size => Byte::Zero,
                Some((vector, start)) => Byte::Of(vector, (start + i % width) as u8),
            }),
        )
    }

    /// Takes the bytes from the operands of earlier shuffles, if that leaves fewer sources. With a single source it does
    /// so too, unless the shuffle's result can be used as it is and the operand cannot.
    fn look_through_shuffles(&self, mut bytes: [Byte; 16]) -> [Byte; 16] {
        let rank = |bytes: &[Byte; 16]| match sources_of(bytes)[..] {
            [source] if matches_pattern(bytes, &|i| Byte::Of(source, i as u8)) => 0,
            ref sources => sources.len(),
        };
        let (mut best, mut best_rank) = (bytes, None);
        for _ in 0..MAX_SHUFFLES_TRACED {
            let earlier = bytes.map(|byte| self.byte_before(byte));
            if earlier == bytes {
                break;
            }
            let (old, new) = (*best_rank.get_or_insert_with(|| rank(&best)), rank(&earlier));
            if new < old || new == old && new <= 1 {
                (best, best_rank) = (earlier, Some(new));
            }
            bytes = earlier;
        }
        best
    }

    /// Where a shuffle, or a swizzle with a constant pattern, took a byte from. Any other byte stays as it is.
    fn byte_before(&self, byte: Byte) -> Byte {
        let Byte::Of(source, at) = byte else { return byte };
        let key = &self.node(source).key;
        if let NodeKind::Shuffle(picks) = key.kind {
            return Byte::Of(key.operands()[picks[at as usize] as usize / 16], picks[at as usize] % 16);
        }
        let pattern = self.operands_of(i8x16_swizzle, source).and_then(|operands| self.as_constant(operands[1]));
        match pattern.map(|pattern| pattern.to_le_bytes()[at as usize]) {
            Some(pick @ ..16) => Byte::Of(key.operands()[0], pick),
            Some(_) => Byte::Zero,
            None => byte,
        }
    }

    /// If `vector` is a shuffle that moved this lane as a whole, returns the vector and the lane that it came from.
    pub(super) fn lane_before(&self, vector: ValueId, width: usize, lane: usize) -> Option<(ValueId, usize)> {
        let key = &self.node(vector).key;
        let NodeKind::Shuffle(picks) = key.kind else { return None };
        let first = picks[lane * width] as usize;
        let is_whole = first.is_multiple_of(width) && (0..width).all(|i| picks[lane * width + i] as usize == first + i);
        is_whole.then(|| (key.operands()[first / 16], first % 16 / width))
    }

    /// Builds a vector from bytes that belong to elements of `size` bytes.
    fn assemble(&mut self, size: usize, bytes: [Byte; 16]) -> ValueId {
        let bytes = self.look_through_shuffles(bytes);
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
        self.try_consecutive(&bytes, &sources)
            .or_else(|| self.try_interleave(&bytes, &sources))
            .or_else(|| Some(self.word_shuffles(words(&bytes)?, &sources)))
            .or_else(|| self.try_sort_and_interleave(size, &bytes, &sources))
            .unwrap_or_else(|| self.swizzles(&bytes, &sources))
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
        let count = sources.len().next_power_of_two();
        // If the request is for less than a vector, it may be for a later part of an interleaving.
        let (mut start, skipped) = (start as usize / (16 / count) * (16 / count), start as usize % (16 / count));
        let source = |which: usize| sources[which.min(sources.len() - 1)];
        let mut width = [8, 4, 2, 1].into_iter().find(|&width| {
            let at = |i: usize| (start + i / width / count * width + i % width) as u8;
            let byte = |i: usize| if i < 16 { Byte::Of(source(i / width % count), at(i)) } else { Byte::Any };
            count > 1 && width * count <= 16 && matches_pattern(bytes, &|i| byte(i + skipped * count))
        })?;
        let mut vectors: Vec<ValueId> = (0..count).map(source).collect();
        while vectors.len() > 1 {
            vectors = vectors.chunks(2).map(|pair| self.interleaved(pair[0], pair[1], width)[start / 8]).collect();
            (width, start) = (width * 2, start % 8 * 2);
        }
        let whole = vectors[0];
        Some(if skipped == 0 { whole } else { self.shuffle(whole, whole, &|i| (i + skipped * count) % 16) })
    }

    /// Matches a block of the same bytes from each source in turn, as one channel of interleaved pixels is. A swizzle
    /// sorts each source into such blocks, one for each channel, so the other channels need no swizzles of their own.
    fn try_sort_and_interleave(&mut self, size: usize, bytes: &[Byte; 16], sources: &[ValueId]) -> Option<ValueId> {
        let pick = |i: usize| if let Byte::Of(from, at) = bytes[i] { (from == sources[0]).then_some(at) } else { None };
        let picks: Vec<u8> = (0..16).map_while(pick).collect();
        let block = Some(picks.len()).filter(|block| block.is_power_of_two() && sources.len() > 1)?;
        let expected = |i: usize| sources.get(i / block).map_or(Byte::Any, |&from| Byte::Of(from, picks[i % block]));
        if block * sources.len().next_power_of_two() > 16 || !matches_pattern(bytes, &expected) {
            return None;
        }
        let channel = picks.iter().fold(15, |lowest, &at| lowest.min(at as usize)) / size % (16 / block);
        let pattern =
            self.vector(1, &|i| ((picks[i % block] as usize + i / block * size - channel * size) % 16) as u64);
        let sorted: Vec<ValueId> = sources.iter().map(|&source| self.op(i8x16_swizzle, &[source, pattern])).collect();
        let blocks = std::array::from_fn(|i| {
            sorted.get(i / block).map_or(Byte::Any, |&from| Byte::Of(from, (channel * block + i % block) as u8))
        });
        self.try_interleave(&blocks, &sorted)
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

    /// Builds a vector of 32-bit lanes from the three kinds of shuffles that x86 has an instruction for: those that
    /// permute one vector, those that blend two, and those that fill each half from one vector.
    fn word_shuffles(&mut self, mut words: [Option<(ValueId, usize)>; 4], sources: &[ValueId]) -> ValueId {
        let is_mixed = |half: &[Option<(ValueId, usize)>]| matches!(half, [Some(a), Some(b)] if a.0 != b.0);
        if let [a, b] = *sources
            && words.chunks(2).any(is_mixed)
        {
            let [a, b] = [a, b].map(|source| {
                let picks =
                    [0, 1, 2, 3].map(|lane| words[lane].filter(|word| word.0 == source).map_or(lane, |word| word.1));
                self.shuffle_words(source, source, picks)
            });
            let is_second = |lane: usize| words[lane].is_some_and(|word| word.0 == sources[1]);
            return self.shuffle_words(a, b, [0, 1, 2, 3].map(|lane| lane + 4 * usize::from(is_second(lane))));
        }
        for half in words.chunks_mut(2).filter(|half| is_mixed(half)) {
            let [Some((a, i)), Some((b, j))] = *half else { continue };
            // The lanes two places on come along, since the same pair is wanted of those when channels are interleaved.
            let pair = self.shuffle_words(a, b, [i % 2, i % 2 + 2, j % 2 + 4, j % 2 + 6]);
            half.copy_from_slice(&[Some((pair, i / 2)), Some((pair, 2 + j / 2))]);
        }
        let [low, high] = [0, 2].map(|lane| words[lane].or(words[lane + 1]).map(|word| word.0));
        let (low, high) = (low.or(high).expect("a lane is wanted"), high.or(low).expect("a lane is wanted"));
        let pick = |lane: usize| words[lane].map_or(lane, |word| word.1) + if lane >= 2 && low != high { 4 } else { 0 };
        self.shuffle_words(low, high, [0, 1, 2, 3].map(pick))
    }

    fn shuffle_words(&mut self, a: ValueId, b: ValueId, picks: [usize; 4]) -> ValueId {
        if picks == [0, 1, 2, 3] { a } else { self.shuffle(a, b, &|i| picks[i / 4] * 4 + i % 4) }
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
