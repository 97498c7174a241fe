//! Builds a vector from the bytes of others, in forms that engines turn into few instructions.

use super::Code::*;
use super::graph::Kind;
use super::{Graph, Type, Val};

/// Where one byte of a vector comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Byte {
    /// Nothing will read it.
    Any,
    Zero,
    Of(Val, u8),
}

/// A vector, and the byte in it at which an element begins.
pub type Element = (Val, usize);

impl Graph {
    /// A vector with lanes of `width` bytes. Elements of a smaller `size` are extended with zeros, and lanes without
    /// an element hold anything.
    pub fn assemble_lanes(&mut self, size: usize, width: usize, element: &dyn Fn(usize) -> Option<Element>) -> Val {
        if let Some((vector, 0)) = element(0).filter(|_| size == width)
            && !matches!(self.node(vector).key.kind, Kind::Shuffle(_))
            && (1..16 / width).all(|lane| element(lane).is_none_or(|own| own == (vector, lane * width)))
        {
            return vector;
        }
        self.assemble(std::array::from_fn(|at| match element(at / width) {
            None => Byte::Any,
            Some(_) if at % width >= size => Byte::Zero,
            Some((vector, start)) => Byte::Of(vector, (start + at % width) as u8),
        }))
    }

    /// The same bytes, from one shuffle further back if they are all in one of its operands.
    fn traced(&self, bytes: [Byte; 16]) -> [Byte; 16] {
        let [source] = sources_of(&bytes)[..] else { return bytes };
        let key = &self.node(source).key;
        let Kind::Shuffle(picks) = key.kind else { return bytes };
        let earlier = bytes.map(|byte| match byte {
            Byte::Of(_, at) => Byte::Of(key.operands()[picks[at as usize] as usize / 16], picks[at as usize] % 16),
            _ => byte,
        });
        let is_in_place = follows(&bytes, &|at| Byte::Of(source, at as u8));
        let gains = !is_in_place || follows(&earlier, &|at| Byte::Of(sources_of(&earlier)[0], at as u8));
        if sources_of(&earlier).len() == 1 && gains { earlier } else { bytes }
    }

    /// Where a lane of `width` bytes came from, if a shuffle only moved it.
    pub(super) fn lane_before(&self, vector: Val, width: usize, lane: usize) -> Option<(Val, usize)> {
        let key = &self.node(vector).key;
        let Kind::Shuffle(picks) = key.kind else { return None };
        let first = picks[lane * width] as usize;
        let is_whole =
            first.is_multiple_of(width) && (0..width).all(|at| picks[lane * width + at] as usize == first + at);
        is_whole.then(|| (key.operands()[first / 16], first % 16 / width))
    }

    fn assemble(&mut self, bytes: [Byte; 16]) -> Val {
        let bytes = self.traced(bytes);
        let sources = sources_of(&bytes);
        if sources.iter().all(|&source| self.as_constant(source).is_some()) {
            let known = bytes.map(|byte| match byte {
                Byte::Of(source, at) => self.as_constant(source).unwrap_or(0).to_le_bytes()[at as usize],
                _ => 0,
            });
            return self.intern(Kind::Const(known), Type::V128, &[]);
        }
        if let Some(vector) = self.slid(&bytes, &sources).or_else(|| self.zipped(&bytes, &sources)) {
            return vector;
        }
        match words(&bytes) {
            Some(words) => self.word_shuffles(words, &sources),
            None => self.swizzles(&bytes, &sources),
        }
    }

    fn shuffle(&mut self, a: Val, b: Val, pick: &dyn Fn(usize) -> usize) -> Val {
        self.intern(Kind::Shuffle(std::array::from_fn(|at| pick(at) as u8)), Type::V128, &[a, b])
    }

    /// One vector as it is, or consecutive bytes of one or two.
    fn slid(&mut self, bytes: &[Byte; 16], sources: &[Val]) -> Option<Val> {
        let (at, start) = bytes.iter().enumerate().find_map(|(at, byte)| match byte {
            Byte::Of(_, start) => Some((at, *start as usize)),
            _ => None,
        })?;
        let (shift, pair) = ((start + 16 - at) % 16, [sources[0], sources[sources.len() - 1]]);
        follows(bytes, &|at| Byte::Of(pair[(at + shift) / 16], ((at + shift) % 16) as u8))
            .then(|| if shift == 0 { pair[0] } else { self.shuffle(pair[0], pair[1], &|at| at + shift) })
    }

    /// Elements taken from each source in turn. Every step interleaves whole halves, so the vectors of a
    /// transposition or of interleaved channels share their steps.
    fn zipped(&mut self, bytes: &[Byte; 16], sources: &[Val]) -> Option<Val> {
        let Byte::Of(_, start) = bytes[0] else { return None };
        let (count, mut start) = (sources.len().next_power_of_two(), start as usize);
        let source = |turn: usize| sources[turn.min(sources.len() - 1)];
        let mut width = [8, 4, 2, 1].into_iter().find(|&width| {
            let expected = |at: usize| {
                Byte::Of(source(at / width % count), (start + at / width / count * width + at % width) as u8)
            };
            count > 1 && width * count <= 16 && start % (16 / count) == 0 && follows(bytes, &expected)
        })?;
        let mut level: Vec<Val> = (0..count).map(source).collect();
        while level.len() > 1 {
            level = level.chunks(2).map(|pair| self.interleaved(pair[0], pair[1], width)[start / 8]).collect();
            (width, start) = (width * 2, start % 8 * 2);
        }
        Some(level[0])
    }

    /// The low halves and the high halves. If both are used, they are made together, which ends the sources' lives.
    fn interleaved(&mut self, a: Val, b: Val, width: usize) -> [Val; 2] {
        let made_from = self.size();
        let halves = [0, 8]
            .map(|half| self.shuffle(a, b, &|at| at / width % 2 * 16 + half + at / width / 2 * width + at % width));
        self.bundle(&halves, made_from);
        halves
    }

    /// Takes in one more source with each shuffle of 32-bit lanes.
    fn word_shuffles(&mut self, mut words: [Option<(Val, usize)>; 4], sources: &[Val]) -> Val {
        let mut result = sources[0];
        for &source in &sources[usize::from(sources.len() > 1)..] {
            let picks: [usize; 4] = std::array::from_fn(|lane| match words[lane] {
                Some((from, word)) if from == result => word,
                Some((from, word)) if from == source => 4 + word,
                _ => lane,
            });
            let joined = self.shuffle(result, source, &|at| picks[at / 4] * 4 + at % 4);
            for (lane, word) in words.iter_mut().enumerate() {
                if word.is_some_and(|(from, _)| from == result || from == source) {
                    *word = Some((joined, lane));
                }
            }
            result = joined;
        }
        result
    }

    /// V8 rebuilds the pattern of an irregular shuffle at each use, while that of a swizzle is hoisted.
    fn swizzles(&mut self, bytes: &[Byte; 16], sources: &[Val]) -> Val {
        let mut result = self.constant(Type::V128, 0);
        for &source in sources {
            let pattern = self.vector(1, &|at| match bytes[at] {
                Byte::Of(from, byte) if from == source => byte.into(),
                _ => 0x80,
            });
            let picked = self.op(i8x16_swizzle, &[source, pattern]);
            result = self.op(v128_or, &[result, picked]);
        }
        result
    }
}

/// In the order of their first bytes.
fn sources_of(bytes: &[Byte; 16]) -> Vec<Val> {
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

fn follows(bytes: &[Byte; 16], expected: &dyn Fn(usize) -> Byte) -> bool {
    bytes.iter().enumerate().all(|(at, &byte)| byte == Byte::Any || byte == expected(at))
}

/// The same request in 32-bit lanes, if it moves only whole ones.
fn words(bytes: &[Byte; 16]) -> Option<[Option<(Val, usize)>; 4]> {
    let words: [Option<(Val, usize)>; 4] = std::array::from_fn(|lane| match bytes[4 * lane] {
        Byte::Of(source, start) => Some((source, start as usize / 4)),
        _ => None,
    });
    let expected =
        |at: usize| words[at / 4].map_or(Byte::Any, |(from, word)| Byte::Of(from, (word * 4 + at % 4) as u8));
    follows(bytes, &expected).then_some(words)
}
