//! Keeps a mistake of the automatic schedule from refusing a valid program.
//!
//! The choices are made from a model of the stages, and only the directives' own checks know what is legal. So each
//! schedule is tried before it is used. If it is refused, the stage at fault is scheduled again with less freedom, and
//! in the end with plain loops, which are always legal.

use rustc_hash::FxHashMap;

use super::{Proposal, Request, propose};
use crate::diagnostic::{Diagnostic, Result};
use crate::schedule::{Pipeline, Schedule};

/// After this many refusals all stages are restricted at once, since each try costs a whole compilation.
const MAX_SINGLE_RESTRICTIONS: usize = 8;

/// What may be chosen for a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Freedom {
    #[default]
    Full,
    /// It is fused with no other stage, and copies no operand.
    Unfused,
    /// It is stored whole, with only the directives that keep a reduction accurate and a scatter or a scan linear.
    Plain,
}

impl Freedom {
    fn less(self) -> Option<Freedom> {
        match self {
            Freedom::Full => Some(Freedom::Unfused),
            Freedom::Unfused => Some(Freedom::Plain),
            Freedom::Plain => None,
        }
    }
}

#[derive(Default)]
pub struct Restrictions {
    by_stage: FxHashMap<String, Freedom>,
    others: Freedom,
}

impl Restrictions {
    pub fn freedom(&self, stage: &str) -> Freedom {
        self.by_stage.get(stage).copied().unwrap_or(self.others)
    }

    /// Restricts one stage if that can still be done, or else all. Says whether anything was left to restrict.
    fn tighten(&mut self, stage: Option<&str>) -> bool {
        if let Some(stage) = stage
            && let Some(less) = self.freedom(stage).less()
        {
            self.by_stage.insert(stage.into(), less);
            return true;
        }
        self.by_stage.clear();
        self.others.less().map(|less| self.others = less).is_some()
    }
}

/// The written blocks, and a block for every other stage: the best that `try_out` accepts. If it accepts none, the
/// fault is the program's, and the error is the first one.
pub fn complete(
    start: &Pipeline,
    written: &Schedule,
    request: &Request,
    try_out: &mut dyn FnMut(&Schedule) -> Result<()>,
) -> Result<Proposal> {
    let (mut restrictions, mut refusals) = (Restrictions::default(), Vec::<Diagnostic>::new());
    loop {
        let proposed = propose(start, written, request, &restrictions);
        let refusal = match proposed.and_then(|proposal| try_out(&proposal.schedule).map(|()| proposal)) {
            Ok(proposal) => return Ok(Proposal { schedule: Schedule { refusals, ..proposal.schedule }, ..proposal }),
            Err(refusal) => refusal,
        };
        let is_automatic = |stage: &&str| written.blocks.iter().all(|block| block.stage != *stage);
        let at_fault = refusal.stage.as_deref().filter(is_automatic);
        let can_retry = restrictions.tighten(at_fault.filter(|_| refusals.len() < MAX_SINGLE_RESTRICTIONS));
        refusals.push(refusal);
        if !can_retry {
            return Err(refusals.swap_remove(0));
        }
    }
}
