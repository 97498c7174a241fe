//! The choices that the tuner may make in place of the cost model.

/// For each knob, which of its values to take. 0 leaves the choice to the cost model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Knobs([u8; VALUES.len()]);

/// Each number is a row of `VALUES`, and a place in [`Knobs`].
#[derive(Clone, Copy)]
pub(super) enum Knob {
    /// The rows of a register tile, and its vectors in a row, as two decimal digits.
    Tile = 0,
    /// How many columns are packed at a time.
    Panel = 1,
    /// The steps of a tile's reduction that are unrolled.
    Unroll = 2,
    /// The vectors in one step of a map.
    MapVectors = 3,
    /// The vectors of partial results in a reduction.
    Accumulators = 4,
    /// The rows that a stencil, or a reduction over rows, takes at once.
    Rows = 5,
    /// The rows that fused stages work on at a time. 0 stores every stage whole.
    Strip = 6,
    /// The columns in one block of a transposition.
    Block = 7,
}

const VALUES: [&[i64]; 8] = [
    &[62, 52, 42, 33, 43, 24, 81],
    &[8, 16, 32, 64, 128, 256],
    &[1, 2, 4, 8, 16],
    &[1, 2, 4, 8],
    &[2, 4, 8, 12],
    &[1, 2, 4, 8],
    &[0, 1, 4, 12, 24, 48, 96],
    &[16, 64, 128, 512, 2048],
];

impl Knobs {
    /// How many settings each knob has, the cost model's own included.
    pub fn counts() -> Vec<u8> {
        VALUES.iter().map(|values| values.len() as u8 + 1).collect()
    }

    pub fn new(settings: &[u8]) -> Knobs {
        Knobs(std::array::from_fn(|knob| settings.get(knob).copied().unwrap_or(0)))
    }

    pub(super) fn get(&self, knob: Knob) -> Option<i64> {
        VALUES[knob as usize].get(usize::from(self.0[knob as usize]).checked_sub(1)?).copied()
    }
}
