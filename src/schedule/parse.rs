//! From the calls in a `schedule` block to directives.

use rustc_hash::FxHashMap;

use super::{DIRECTIVES, Directive, Schedule, ScheduleStep, StageBlock, Tail};
use crate::diagnostic::{Diagnostic, Kind, Result, Span};
use crate::ir::{Argument, Call, MAX_LOOPS, WrittenBlock};
use crate::support::spelling::nearest;

impl Schedule {
    /// The author's blocks.
    pub fn written(blocks: &[WrittenBlock]) -> Result<Schedule> {
        let mut schedule = Schedule::default();
        let mut positions: FxHashMap<&str, usize> = FxHashMap::default();
        for block in blocks {
            let step =
                |call: &Call| Ok(ScheduleStep { directive: directive(call)?, span: call.span, reason: String::new() });
            let steps: Vec<ScheduleStep> = block.calls.iter().map(step).collect::<Result<_>>()?;
            let (stage, span) = (block.stage.text.clone(), block.stage.span);
            match positions.get(stage.as_str()).map(|&position| &schedule.blocks[position]) {
                // A kernel's whole schedule may be pasted below blocks that it repeats.
                Some(first) if first.steps.iter().map(|s| &s.directive).eq(steps.iter().map(|s| &s.directive)) => {}
                Some(first) => {
                    return Err(Diagnostic::new(Kind::Schedule, span, format!("{stage} has a schedule block already"))
                        .label(first.span, "the first one")
                        .hint("put all of a stage's directives in one block"));
                }
                None => {
                    positions.insert(&block.stage.text, schedule.blocks.len());
                    schedule.blocks.push(StageBlock { stage, span, steps });
                }
            }
        }
        Ok(schedule)
    }
}

fn directive(call: &Call) -> Result<Directive> {
    let name = call.name.text.as_str();
    let Some((_, example, _)) = DIRECTIVES.iter().find(|row| row.0 == name) else {
        let names = DIRECTIVES.iter().map(|row| row.0);
        let hint = match nearest(name, &mut names.clone()) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("the directives are {}", names.collect::<Vec<_>>().join(", ")),
        };
        return Err(Diagnostic::new(Kind::Name, call.name.span, format!("there is no directive {name}")).hint(hint));
    };
    // No directive takes this many, and each is looked for among all that are left.
    let mut reader = Reader { call, example, left: call.arguments.iter().take(2 * MAX_LOOPS).collect() };
    let directive = reader.read(name)?;
    match reader.left.first() {
        None => Ok(directive),
        Some(Argument { option: Some(option), .. }) => {
            let message = format!("{name} has no option {}, or is given it twice", option.text);
            let mut error = reader.error(option.span, message);
            error.kind = Kind::Name;
            Err(error)
        }
        Some(extra) => Err(reader.error(extra.span, format!("{name} is given too many arguments"))),
    }
}

struct Reader<'a> {
    call: &'a Call,
    example: &'a str,
    left: Vec<&'a Argument>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, directive: &str) -> Result<Directive> {
        Ok(match directive {
            "split" => Directive::Split {
                whole: self.name()?,
                outer: self.name()?,
                inner: self.name()?,
                factor: self.factor()?,
                tail: self.tail()?,
            },
            "tile" => Directive::Tile {
                whole: [self.name()?, self.name()?],
                outer: [self.name()?, self.name()?],
                inner: [self.name()?, self.name()?],
                factors: [self.factor()?, self.factor()?],
                tail: self.tail()?,
            },
            "reorder" => Directive::Reorder(self.names()?),
            "layout" => Directive::Layout(self.names()?),
            "fuse" => Directive::Fuse { outer: self.name()?, inner: self.name()?, fused: self.name()? },
            "peel" => {
                let (name, head, tail) = (self.name()?, self.number("head", 0)?, self.number("tail", 0)?);
                let unsaid = i64::from(head.is_none() && tail.is_none());
                Directive::Peel { name, head: head.unwrap_or(unsaid), tail: tail.unwrap_or(unsaid) }
            }
            "unroll" => Directive::Unroll(self.name()?, self.number("factor", 1)?),
            "vectorize" => Directive::Vectorize(self.name()?, self.number("factor", 1)?),
            "parallel" => Directive::Parallel(self.name()?),
            "rfactor" => Directive::Rfactor { name: self.name()?, partial: self.name()? },
            "precompute" => Directive::Precompute { stage: self.name()?, indices: self.names()? },
            "contract" => Directive::Contract { stage: self.name()?, indices: self.names()? },
            "absorb" => Directive::Absorb(self.name()?),
            "mirror" => Directive::Mirror { stage: self.name()?, indices: self.names()? },
            "trim" => Directive::Trim { index: self.name()?, tests: self.names()? },
            "inline" => Directive::Inline,
            "compute_root" => Directive::ComputeRoot,
            "compute_at" => Directive::ComputeAt { stage: self.name()?, name: self.name()? },
            "store_at" => Directive::StoreAt { stage: self.name()?, name: self.name()? },
            "store_root" => Directive::StoreRoot,
            "scatter" => Directive::Scatter(self.name()?),
            "scan" => Directive::Scan(self.name()?),
            "cache_read" => Directive::CacheRead {
                source: self.name()?,
                cache: self.name()?,
                at: self.optional_name("at")?,
                using: self.optional_name("using")?,
            },
            _ => Directive::CacheWrite { cache: self.name()?, at: self.optional_name("at")? },
        })
    }

    fn error(&self, span: Span, message: String) -> Diagnostic {
        Diagnostic::new(Kind::Schedule, span, message).hint(format!("write it like {}", self.example))
    }

    fn missing(&self, what: &str) -> Diagnostic {
        self.error(self.call.span, format!("{} lacks {what}", self.call.name.text))
    }

    /// The argument called `option`, else the next one without a name.
    fn take(&mut self, option: &str) -> Option<&'a Argument> {
        let named = self.left.iter().position(|argument| argument.option.as_ref().is_some_and(|o| o.text == option));
        let position = named.or_else(|| self.left.iter().position(|argument| argument.option.is_none()))?;
        Some(self.left.remove(position))
    }

    fn optional_name(&mut self, option: &str) -> Result<Option<String>> {
        let Some(argument) = self.take(option) else { return Ok(None) };
        argument.name.clone().map(Some).ok_or_else(|| self.error(argument.span, "a name is needed here".into()))
    }

    fn name(&mut self) -> Result<String> {
        self.optional_name("")?.ok_or_else(|| self.missing("a name"))
    }

    fn names(&mut self) -> Result<Vec<String>> {
        std::iter::from_fn(|| self.optional_name("").transpose()).collect()
    }

    fn number(&mut self, option: &str, minimum: i64) -> Result<Option<i64>> {
        let Some(argument) = self.take(option) else { return Ok(None) };
        let message = match argument.number {
            // No extent is larger, so larger numbers all mean the same.
            Some(number) if number >= minimum => return Ok(Some(number.min(i32::MAX.into()))),
            Some(number) => format!("the {option} is {number}, and must be at least {minimum}"),
            None => format!("the {option} must be a whole number or a size"),
        };
        Err(self.error(argument.span, message))
    }

    fn factor(&mut self) -> Result<i64> {
        self.number("factor", 1)?.ok_or_else(|| self.missing("a factor"))
    }

    fn tail(&mut self) -> Result<Tail> {
        let Some(argument) = self.take("tail") else { return Ok(Tail::Loop) };
        Tail::ALL.into_iter().find(|tail| argument.string.as_deref() == Some(tail.name())).ok_or_else(|| {
            Diagnostic::new(Kind::Schedule, argument.span, "there is no such tail")
                .hint(r#"the tails are "loop", "mask", "shift" and "pad", in quotes"#)
        })
    }
}
