//! Calls: matching arguments to parameters, and expanding a `def`.

use super::builtins::{Builtin, Category, canonical_option};
use super::value::Evaluated;
use super::{Body, Checker, Context, Scope};
use crate::diagnostic::{Kind, Result, Span};
use crate::syntax::ast::{Call, Function, Statement};

/// A call's arguments in the order of the parameters, each with its span.
#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Option<(Evaluated, Span)>>,
    pub span: Span,
}

impl Arguments {
    pub fn get(&self, slot: usize) -> Option<&Evaluated> {
        self.values.get(slot)?.as_ref().map(|(value, _)| value).filter(|value| !matches!(value, Evaluated::None))
    }
}

impl<'a> Checker<'a> {
    /// The `def` or `reducer` that `name` means here, and how many statements its body sees.
    pub fn body(&self, name: &str) -> Option<(usize, Body<'a>)> {
        match self.context.prelude_call {
            Some(_) if Builtin::find(name).is_some() => None,
            Some(_) => self.prelude_body(name).map(|body| (0, body)),
            None => self.bodies.get(name).copied().filter(|(position, _)| *position < self.scope.visible_statements),
        }
    }

    pub fn prelude_body(&self, name: &str) -> Option<Body<'a>> {
        self.prelude.iter().find_map(|statement| match statement {
            Statement::Function(function) if *function.name.text == *name => Some(Body::Function(function)),
            Statement::Reducer(reducer) if *reducer.name.text == *name => Some(Body::Reducer(reducer)),
            _ => None,
        })
    }

    #[inline(never)]
    pub fn call(&mut self, call: &'a Call, span: Span) -> Result<Evaluated> {
        let body = self.body(&call.name.text);
        let builtin = if body.is_none() { Builtin::find(&call.name.text) } else { None };
        match (body, builtin) {
            (Some((visible_statements, Body::Reducer(reducer))), _) => {
                self.reduction(call, Some((reducer, visible_statements)), span)
            }
            (_, Some(Builtin { category: Category::Reduction, .. })) => self.reduction(call, None, span),
            (Some((visible_statements, Body::Function(function))), _) if call.indices.is_none() => {
                self.call_function(call, function, visible_statements, span)
            }
            (_, Some(builtin)) if call.indices.is_none() => {
                let arguments = self.builtin_arguments(call, builtin, span)?;
                self.builtin(builtin, &arguments)
            }
            _ => self.refuse_indices(call),
        }
    }

    #[inline(never)]
    fn refuse_indices(&mut self, call: &Call) -> Result<Evaluated> {
        self.set_span(call.name.span);
        Err(self.error(Kind::Type, format!("`{}` is not a reduction, so it takes no indices", call.name.text)))
    }

    /// For each argument, the position of its parameter. `parameters` has each one's name and whether it has a default.
    #[inline(never)]
    fn match_arguments(&mut self, call: &Call, parameters: &[(&str, bool)]) -> Result<Vec<usize>> {
        let is_open_ended = parameters.last().is_some_and(|(name, _)| *name == "...");
        let find = |name: &str| parameters.iter().position(|(parameter, _)| *parameter == name);
        let mut is_given = vec![false; parameters.len().max(call.arguments.len())];
        let mut slots = Vec::new();
        let mut problem = None;
        for (count, argument) in call.arguments.iter().enumerate() {
            let slot = match &argument.name {
                Some(name) => find(&name.text).or_else(|| find(canonical_option(&name.text))),
                None => Some(count).filter(|_| count < parameters.len() || is_open_ended),
            };
            problem = match slot {
                None => Some("is given too many arguments".into()),
                Some(slot) if is_given[slot] => Some(format!("is given `{}` twice", parameters[slot].0)),
                Some(slot) => {
                    is_given[slot] = true;
                    slots.push(slot);
                    continue;
                }
            };
            self.set_span(argument.value.span);
            break;
        }
        let missing = parameters.iter().zip(is_given).find(|((_, has_default), is_given)| !has_default && !is_given);
        let missing = missing
            .map(|((name, _), _)| if is_open_ended { "needs operands".into() } else { format!("needs `{name}`") });
        let Some(problem) = problem.or(missing) else { return Ok(slots) };
        let names: Vec<&str> = parameters.iter().map(|(name, _)| *name).collect();
        let hint = format!("it is called as `{}({})`", call.name.text, names.join(", "));
        Err(self.error(Kind::Type, format!("`{}` {problem}", call.name.text)).hint(hint))
    }

    fn arguments(&mut self, call: &'a Call, parameters: &[(&str, bool)], span: Span) -> Result<Arguments> {
        let slots = self.match_arguments(call, parameters)?;
        let mut values = vec![None; parameters.len().max(slots.len())];
        for (argument, slot) in call.arguments.iter().zip(slots) {
            values[slot] = Some((self.evaluate(&argument.value)?, argument.value.span));
        }
        self.set_span(span);
        Ok(Arguments { values, span })
    }

    pub fn builtin_arguments(&mut self, call: &'a Call, builtin: Builtin, span: Span) -> Result<Arguments> {
        let was_masked = self.context.is_masked;
        let mut options = call.arguments.iter().flat_map(|argument| &argument.name);
        self.context.is_masked |= options.any(|option| &*option.text == "where");
        let arguments = self.arguments(call, &builtin.parameter_list(), span);
        self.context.is_masked = was_masked;
        arguments
    }

    #[inline(never)]
    fn call_function(
        &mut self,
        call: &'a Call,
        function: &'a Function,
        visible_statements: usize,
        span: Span,
    ) -> Result<Evaluated> {
        let parameters: Vec<_> =
            function.parameters.iter().map(|(name, default)| (&*name.text, default.is_some())).collect();
        let arguments = self.arguments(call, &parameters, span)?;
        let values = arguments.values.into_iter().map(|given| given.map(|(value, _)| value));
        let is_outermost = self.calls.is_empty();
        let outcome = self.expand_function(function, values.collect(), visible_statements, self.context);
        outcome.map_err(|error| if is_outermost { error.label(span, "in this call") } else { error })
    }

    /// Evaluates the body of a `def` on these arguments, in a new scope.
    pub fn expand_function(
        &mut self,
        function: &'a Function,
        arguments: Vec<Option<Evaluated>>,
        visible_statements: usize,
        context: Context,
    ) -> Result<Evaluated> {
        let outer_scope = std::mem::replace(&mut self.scope, Scope { visible_statements, ..Scope::default() });
        let chain = self.default_floats.chain(context.chain, self.current_span());
        let outer_context =
            std::mem::replace(&mut self.context, Context { is_indexed_definition: false, chain, ..context });
        self.calls.push(self.current_span().start);
        self.bind_parameters(function, arguments)?;
        for statement in &function.body {
            self.inner_statement(statement)?;
        }
        let mut results = Vec::new();
        for result in &function.results {
            results.push(self.evaluate(result)?);
        }
        self.calls.pop();
        (self.scope, self.context) = (outer_scope, outer_context);
        Ok(if results.len() == 1 { results.remove(0) } else { Evaluated::Results(results.into()) })
    }

    #[inline(never)]
    fn bind_parameters(&mut self, function: &'a Function, mut arguments: Vec<Option<Evaluated>>) -> Result<()> {
        for (argument, (_, default)) in arguments.iter_mut().zip(&function.parameters) {
            if let (None, Some(default)) = (&argument, default) {
                *argument = Some(self.evaluate(default)?);
            }
        }
        for (value, (name, _)) in arguments.into_iter().flatten().zip(&function.parameters) {
            self.mention(name.span, &value);
            self.scope.locals.insert(name.text.clone(), value);
        }
        Ok(())
    }
}
