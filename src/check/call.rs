//! Calls: matching arguments to parameters, and expanding a `def`.

use super::builtins::{Builtin, Category, usual_spelling};
use super::value::Value;
use super::{Body, Checker, Frame, Place};
use crate::diagnostic::{Kind, Result, Span};

use crate::syntax::ast::{Call, Function, Statement};

/// A call's arguments in the order of the parameters, each with its place.
#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Option<(Value, Span)>>,
    pub span: Span,
}

impl Arguments {
    pub fn get(&self, at: usize) -> Option<&Value> {
        self.values.get(at)?.as_ref().map(|(value, _)| value).filter(|value| !matches!(value, Value::None))
    }
}

impl<'a> Checker<'a> {
    /// The `def` or `reducer` that `name` means here, with the horizon of its body.
    pub fn body(&self, name: &str) -> Option<(usize, Body<'a>)> {
        match self.place.site {
            Some(_) if Builtin::find(name).is_some() => None,
            Some(_) => self.prelude_body(name).map(|body| (0, body)),
            None => self.bodies.get(name).copied().filter(|(position, _)| *position < self.frame.horizon),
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
    pub fn call(&mut self, call: &'a Call, span: Span) -> Result<Value> {
        let body = self.body(&call.name.text);
        let builtin = if body.is_none() { Builtin::find(&call.name.text) } else { None };
        match (body, builtin) {
            (Some((horizon, Body::Reducer(reducer))), _) => self.reduction(call, Some((reducer, horizon)), span),
            (_, Some(Builtin { category: Category::Reduction, .. })) => self.reduction(call, None, span),
            (Some((horizon, Body::Function(function))), _) if call.indices.is_none() => {
                self.call_function(call, function, horizon, span)
            }
            (_, Some(builtin)) if call.indices.is_none() => {
                let arguments = self.builtin_arguments(call, builtin, span)?;
                self.builtin(builtin, &arguments)
            }
            _ => self.refuse_indices(call),
        }
    }

    #[inline(never)]
    fn refuse_indices(&mut self, call: &Call) -> Result<Value> {
        self.at(call.name.span);
        Err(self.error(Kind::Type, format!("`{}` is not a reduction, so it takes no indices", call.name.text)))
    }

    /// The parameter that each argument goes to. Each parameter has a name, and a default or not.
    #[inline(never)]
    fn match_arguments(&mut self, call: &Call, parameters: &[(&str, bool)]) -> Result<Vec<usize>> {
        let is_open_ended = parameters.last().is_some_and(|(name, _)| *name == "...");
        let find = |name: &str| parameters.iter().position(|(parameter, _)| *parameter == name);
        let mut is_given = vec![false; parameters.len().max(call.arguments.len())];
        let mut places = Vec::new();
        let mut problem = None;
        for (count, argument) in call.arguments.iter().enumerate() {
            let place = match &argument.name {
                Some(name) => find(&name.text).or_else(|| find(usual_spelling(&name.text))),
                None => Some(count).filter(|_| count < parameters.len() || is_open_ended),
            };
            problem = match place {
                None => Some("is given too many arguments".into()),
                Some(place) if is_given[place] => Some(format!("is given `{}` twice", parameters[place].0)),
                Some(place) => {
                    is_given[place] = true;
                    places.push(place);
                    continue;
                }
            };
            self.at(argument.value.span);
            break;
        }
        let missing = parameters.iter().zip(is_given).find(|((_, has_default), is_given)| !has_default && !is_given);
        let missing = missing
            .map(|((name, _), _)| if is_open_ended { "needs operands".into() } else { format!("needs `{name}`") });
        let Some(problem) = problem.or(missing) else { return Ok(places) };
        let names: Vec<&str> = parameters.iter().map(|(name, _)| *name).collect();
        let hint = format!("it is called as `{}({})`", call.name.text, names.join(", "));
        Err(self.error(Kind::Type, format!("`{}` {problem}", call.name.text)).hint(hint))
    }

    fn arguments(&mut self, call: &'a Call, parameters: &[(&str, bool)], span: Span) -> Result<Arguments> {
        let places = self.match_arguments(call, parameters)?;
        let mut values = vec![None; parameters.len().max(places.len())];
        for (argument, place) in call.arguments.iter().zip(places) {
            values[place] = Some((self.evaluate(&argument.value)?, argument.value.span));
        }
        self.at(span);
        Ok(Arguments { values, span })
    }

    pub fn builtin_arguments(&mut self, call: &'a Call, builtin: Builtin, span: Span) -> Result<Arguments> {
        self.arguments(call, &builtin.parameter_list(), span)
    }

    #[inline(never)]
    fn call_function(&mut self, call: &'a Call, function: &'a Function, horizon: usize, span: Span) -> Result<Value> {
        let parameters: Vec<_> =
            function.parameters.iter().map(|(name, default)| (&*name.text, default.is_some())).collect();
        let arguments = self.arguments(call, &parameters, span)?;
        let values = arguments.values.into_iter().map(|given| given.map(|(value, _)| value));
        let is_outermost = self.calls.is_empty();
        let outcome = self.expand_function(function, values.collect(), horizon, self.place);
        outcome.map_err(|error| if is_outermost { error.label(span, "in this call") } else { error })
    }

    pub fn expand_function(
        &mut self,
        function: &'a Function,
        arguments: Vec<Option<Value>>,
        horizon: usize,
        place: Place,
    ) -> Result<Value> {
        let outer_frame = std::mem::replace(&mut self.frame, Frame { horizon, ..Frame::default() });
        let chain = self.default_floats.chain(place.chain, self.here());
        let outer_place = std::mem::replace(&mut self.place, Place { is_indexed_definition: false, chain, ..place });
        self.calls.push(self.here().start);
        self.bind_parameters(function, arguments)?;
        for local in &function.locals {
            self.local_definition(local)?;
        }
        let mut results = Vec::new();
        for result in &function.results {
            results.push(self.evaluate(result)?);
        }
        self.calls.pop();
        (self.frame, self.place) = (outer_frame, outer_place);
        Ok(if results.len() == 1 { results.remove(0) } else { Value::Results(results.into()) })
    }

    #[inline(never)]
    fn bind_parameters(&mut self, function: &'a Function, mut arguments: Vec<Option<Value>>) -> Result<()> {
        for (argument, (_, default)) in arguments.iter_mut().zip(&function.parameters) {
            if let (None, Some(default)) = (&argument, default) {
                *argument = Some(self.evaluate(default)?);
            }
        }
        for (value, (name, _)) in arguments.into_iter().flatten().zip(&function.parameters) {
            self.mention(name.span, &value);
            self.frame.locals.insert(name.text.clone(), value);
        }
        Ok(())
    }
}
