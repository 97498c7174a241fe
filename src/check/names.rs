//! Name resolution: the checks that need no sizes.
//!
//! Every name must be defined once, and before it is used. Unlike the rest of the checker, this pass goes on after an
//! error, so that one run reports all the misspelt names.
//!
//! It also computes how large and how deep each statement would be with every `def` expanded, without expanding
//! any. A chain of 200 lines like `def f2(x) = f1(x) + f1(x)` doubles at each line, and is refused here at once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::MAX_NODES;
use super::builtins::{Builtin, CONSTANTS, Category, canonical_option, reduction_options};
use super::suggest::{suggest, suggest_function};
use crate::diagnostic::{Diagnostic, Kind, MAX_ERRORS, Span};
use crate::ir::DType;
use crate::support::sorting::Order;
use crate::support::spelling::nearest;
use crate::syntax::ast::{
    self, Assign, Assignment, Binder, Call, Definition, Expr, ExprKind, Function, Input, Item, Name, Postfix, Reducer,
    Statement, Suffix,
};

/// Levels of calls, subscripts and lists, with every `def` expanded. The checker recurses this deep, at up to 700 bytes
/// of the engine's stack a level, and a browser gives a worker 500 kB.
const MAX_DEPTH: usize = 560;
/// The limit on the parameters, fields or results of a `def` or a reducer, and on the indices that are open at once.
/// These are searched linearly, so the time grows with the square of their count.
const MAX_PARTS: usize = 1000;

/// The size and the depth of some code with every `def` expanded.
#[derive(Clone, Copy, Default)]
struct Expansion {
    nodes: usize,
    depth: usize,
}

/// What a global name stands for.
#[derive(Clone, Copy)]
enum Binding<'a> {
    Value,
    Function(&'a Function, Expansion),
    Reducer(Expansion),
}

#[derive(Default)]
struct Resolver<'a> {
    globals: FxHashMap<&'a str, (Span, Binding<'a>)>,
    /// Where each name of the whole program is defined, to explain a use that comes too early.
    all_definitions: FxHashMap<&'a str, Span>,
    /// The parameters, fields and locals in scope.
    locals: FxHashMap<&'a str, Span>,
    indices: Vec<Name>,
    /// Where the names that can be assigned are defined.
    variables: FxHashSet<u32>,
    /// The names whose loops have ended, each with its loop.
    ended: FxHashMap<&'a str, Span>,
    /// The first name of the definition being read.
    defining: Option<&'a Name>,
    /// The `def` or `reducer` being read.
    current_body: Option<&'a str>,
    /// In a `merge` line, what may follow `other.`.
    other_fields: Vec<&'a str>,
    /// In the lines of a reducer, the temporaries that nothing has read yet.
    unread: FxHashMap<&'a str, Span>,
    /// The sizes that nothing has used yet.
    unused_sizes: FxHashMap<&'a str, Span>,
    /// The sizes that have no `size` line, and are named only as dimensions.
    implied_sizes: Vec<&'a str>,
    /// The names that stand alone in directives: loops, stages or sizes.
    directive_words: Vec<&'a str>,
    /// In a reducer, its parameters.
    reducer_parameters: &'a [Name],
    depth: usize,
    expansion: Expansion,
    errors: Vec<Diagnostic>,
}

/// Checks the program's names. Returns the warnings, or else every error in source order.
pub fn resolve(statements: &[Statement]) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
    let mut resolver = Resolver::default();
    for statement in statements.iter().rev() {
        resolver.all_definitions.extend(defined_names(statement).iter().map(|name| (&*name.text, name.span)));
    }
    for statement in statements {
        resolver.statement(statement);
    }
    let mut errors = std::mem::take(&mut resolver.errors);
    errors.order_by(|error| error.span.start);
    if !statements.iter().any(|statement| matches!(statement, Statement::Definition(found) if found.is_output())) {
        let error = Diagnostic::new(Kind::Syntax, Span::NONE, "the program has no output");
        errors.push(error.hint("put `output` before a definition"));
    }
    if errors.is_empty() { Ok(resolver.warnings()) } else { Err(errors) }
}

pub fn defined_names(statement: &Statement) -> Vec<&Name> {
    match statement {
        Statement::Size(sizes) => sizes.iter().map(|size| &size.name).collect(),
        Statement::Definition(definition) => definition.targets.iter().map(|target| &target.name).collect(),
        Statement::Input(Input { name, .. })
        | Statement::Function(Function { name, .. })
        | Statement::Reducer(Reducer { name, .. }) => vec![name],
        Statement::Schedule(_) | Statement::Assign(_) | Statement::Loop(_) => Vec::new(),
    }
}

impl<'a> Resolver<'a> {
    fn report(&mut self, kind: Kind, span: Span, message: String, hint: Option<String>) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(Diagnostic::new(kind, span, message).maybe_hint(hint));
        }
    }

    fn warnings(mut self) -> Vec<Diagnostic> {
        self.directive_words.iter().for_each(|word| _ = self.unused_sizes.remove(word));
        let mut unused: Vec<(&str, Span)> = self.unused_sizes.into_iter().collect();
        unused.order_by(|(_, span)| span.start);
        let warning = |(name, span): (&str, Span)| {
            let hint = match nearest(name, &mut self.implied_sizes.iter().copied()) {
                Some(other) => format!("an input has the dimension `{other}`: is that meant to be `{name}`?"),
                None => format!("use it, as in `input X: f32[{name}]`, or remove it"),
            };
            Diagnostic::new(Kind::Name, span, format!("nothing uses the size `{name}`")).hint(hint)
        };
        unused.into_iter().take(MAX_ERRORS).map(warning).collect()
    }

    fn report_clash(&mut self, name: &Name, earlier: Span, problem: &str) {
        if self.errors.len() < MAX_ERRORS {
            let error = Diagnostic::new(Kind::Name, name.span, format!("`{}` {problem}", name.text));
            self.errors.push(error.label(earlier, "defined here").hint("choose another name"));
        }
    }

    fn define(&mut self, name: &'a Name, binding: Binding<'a>) {
        let earlier = match self.current_body {
            Some(_) => self.locals.insert(&name.text, name.span),
            None => self.globals.insert(&name.text, (name.span, binding)).map(|(span, _)| span),
        };
        match earlier {
            Some(earlier) if self.variables.contains(&earlier.start) => {
                let hint = format!("give the variable a new value with `{} := ...`", name.text);
                self.report(Kind::Name, name.span, format!("`{}` is already defined", name.text), Some(hint));
                self.variables.insert(name.span.start);
            }
            Some(earlier) => self.report_clash(name, earlier, "is already defined"),
            None => {}
        }
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Size(sizes) => {
                for size in sizes {
                    self.expression(&size.value);
                    self.define(&size.name, Binding::Value);
                    self.unused_sizes.insert(&size.name.text, size.name.span);
                }
            }
            Statement::Input(input) => self.input(input),
            Statement::Definition(definition) => self.definition(definition),
            Statement::Assign(assign) => self.assignment(assign),
            Statement::Loop(written) => self.for_loop(written),
            Statement::Function(function) => {
                let expansion =
                    self.body(&function.name, function.parameters.len().max(function.results.len()), &|resolver| {
                        resolver.function(function)
                    });
                self.define(&function.name, Binding::Function(function, expansion));
            }
            Statement::Reducer(reducer) => {
                let parts = reducer.parameters.len().max(reducer.init.len()).max(reducer.results.len());
                let expansion = self.body(&reducer.name, parts, &|resolver| resolver.reducer(reducer));
                self.define(&reducer.name, Binding::Reducer(expansion));
            }
            Statement::Schedule(schedule) => {
                for argument in schedule.directives.iter().flat_map(|directive| &directive.arguments) {
                    match &argument.value.kind {
                        ExprKind::Name(name) => self.directive_words.push(name),
                        _ => self.expression(&argument.value),
                    }
                }
            }
        }
    }

    fn input(&mut self, input: &'a Input) {
        if DType::from_name(&input.dtype.text).is_none() {
            let hint = format!("the dtypes are {}", DType::ALL.map(DType::name).join(", "));
            self.report(Kind::Name, input.dtype.span, format!("`{}` is not a dtype", input.dtype.text), Some(hint));
        }
        for dimension in &input.dimensions {
            if let ExprKind::Name(size) = &dimension.kind
                && !self.globals.contains_key(&**size)
            {
                self.globals.insert(size, (dimension.span, Binding::Value));
                self.implied_sizes.push(size);
            }
        }
        input.dimensions.iter().for_each(|dimension| self.expression(dimension));
        match &input.sample {
            Some(Expr { kind: ExprKind::Call(call), .. }) => self.call(call, true),
            Some(sample) => self.expression(sample),
            None => {}
        }
        self.define(&input.name, Binding::Value);
    }

    /// Reads the body of a `def` or a `reducer`, which counts toward the limits only where it is called.
    fn body(&mut self, name: &'a Name, parts: usize, read: &dyn Fn(&mut Self)) -> Expansion {
        if parts > MAX_PARTS {
            self.report(
                Kind::Limit,
                name.span,
                format!("`{}` has more than {MAX_PARTS} parameters, fields or results", name.text),
                None,
            );
            return Expansion::default();
        }
        let outer = std::mem::take(&mut self.expansion);
        self.current_body = Some(&name.text);
        read(self);
        self.current_body = None;
        self.locals.clear();
        std::mem::replace(&mut self.expansion, outer)
    }

    fn function(&mut self, function: &'a Function) {
        function.parameters.iter().flat_map(|(_, default)| default).for_each(|default| self.expression(default));
        function.parameters.iter().for_each(|(name, _)| self.define(name, Binding::Value));
        self.depth += 1;
        function.body.iter().for_each(|statement| self.statement(statement));
        self.depth -= 1;
        function.results.iter().for_each(|result| self.expression(result));
    }

    fn reducer(&mut self, reducer: &'a Reducer) {
        self.reducer_parameters = &reducer.parameters;
        reducer.init.iter().for_each(|field| self.expression(&field.value));
        reducer.init.iter().for_each(|field| self.define(&field.name, Binding::Value));
        let fields = self.locals.clone();
        reducer.parameters.iter().for_each(|name| self.define(name, Binding::Value));
        self.lines(reducer, &reducer.step);

        self.locals.clone_from(&fields);
        self.other_fields = reducer.init.iter().map(|field| &*field.name.text).collect();
        let errors = self.errors.len();
        self.lines(reducer, &reducer.merge);
        self.other_fields.clear();
        // A misspelt field is reported once.
        if self.errors.len() == errors {
            self.require_merged_fields(reducer);
        }

        self.locals = fields;
        reducer.results.iter().for_each(|result| self.expression(result));
        self.reducer_parameters = &[];
    }

    fn require_merged_fields(&mut self, reducer: &Reducer) {
        let Some(first) = reducer.merge.iter().flatten().next() else { return };
        let merged: FxHashSet<&str> = reducer.merge.iter().flatten().map(|line| &*line.name.text).collect();
        let changes = |step: &&Assignment| step.value.as_name().is_none_or(|value| value.text != step.name.text);
        let changed: FxHashSet<&str> =
            reducer.step.iter().flatten().filter(changes).map(|step| &*step.name.text).collect();
        for name in reducer.init.iter().map(|field| &*field.name.text) {
            if changed.contains(name) && !merged.contains(name) {
                let message = format!("`step` changes the field `{name}`, but `merge` never sets it");
                let hint = format!("say how `{name}` and `other.{name}` are joined, or leave `merge` out");
                self.report(Kind::Type, first.name.span, message, Some(hint));
            }
        }
    }

    /// The `step` lines of a reducer, or its `merge` lines.
    fn lines(&mut self, reducer: &Reducer, lines: &'a [Vec<Assignment>]) {
        let mut known: FxHashSet<&str> = reducer.init.iter().map(|field| &*field.name.text).collect();
        for line in lines {
            line.iter().for_each(|assignment| self.expression(&assignment.value));
            let mut assigned = FxHashSet::default();
            for Assignment { name, .. } in line {
                let earlier = self.locals.insert(&name.text, name.span);
                if let (false, Some(earlier)) = (assigned.insert(&*name.text), earlier) {
                    self.report_clash(name, earlier, "is assigned twice in one line");
                }
                if known.insert(&name.text) {
                    self.unread.insert(&name.text, name.span);
                }
            }
        }
        for (name, span) in std::mem::take(&mut self.unread) {
            let fields: Vec<&str> = reducer.init.iter().map(|field| &*field.name.text).collect();
            let listed = || Some(format!("the fields are `{}`", fields.join("`, `")));
            let hint = suggest(name, &mut fields.iter().copied()).or_else(listed);
            self.report(Kind::Name, span, format!("`{name}` is not a field, and nothing reads it"), hint);
        }
    }

    fn definition(&mut self, definition: &'a Definition) {
        let index_names = |binders: &'a Option<Vec<Binder>>| {
            binders.as_ref().map(|binders| binders.iter().map(|binder| &*binder.name.text).collect::<Vec<_>>())
        };
        let first = &definition.targets[0];
        for target in definition.targets.iter().rev() {
            if index_names(&target.indices) != index_names(&first.indices) {
                let message = format!("`{}` must have the same indices as `{}`", target.name.text, first.name.text);
                self.report(Kind::Syntax, target.name.span, message, None);
            }
            self.indices.clear();
            self.open_indices(target.indices.as_deref().unwrap_or_default());
        }
        self.defining = Some(&first.name);
        self.expression(&definition.value);
        self.defining = None;
        self.indices.clear();
        definition.targets.iter().for_each(|target| self.define(&target.name, Binding::Value));
        if matches!(definition.binding, ast::Binding::Variable | ast::Binding::State) {
            self.variables.insert(first.name.span.start);
        }
    }

    /// Where a tensor, a size or a local is defined.
    fn place_of(&self, name: &str) -> Option<Span> {
        let global = self.globals.get(name).filter(|(_, binding)| matches!(binding, Binding::Value));
        self.locals.get(name).or(global.map(|(span, _)| span)).copied()
    }

    #[inline(never)]
    fn assignment(&mut self, assign: &'a Assign) {
        let (name, span) = (&*assign.name.text, assign.name.span);
        let is_own = self.current_body.is_none() || self.locals.contains_key(name);
        let hint = match self.place_of(name) {
            Some(defined) if is_own && self.variables.contains(&defined.start) => None,
            Some(_) if !is_own => {
                Some("a `def` assigns only its own variables: give the new value as its result".into())
            }
            Some(_) => Some(format!("start a variable from it, as in `var V = {name}`, and assign that")),
            None => suggest(name, &mut self.globals.keys().chain(self.locals.keys()).copied())
                .or(Some(format!("give it a first value with `var {name} = ...`"))),
        };
        if hint.is_some() {
            self.report(Kind::Name, span, format!("`{name}` is not a variable here, so it cannot be assigned"), hint);
        }
        let mut others = Vec::new();
        for item in &assign.items {
            match item.as_index() {
                Some((index, None)) if self.indices.iter().any(|open| open.text == index.text) => {}
                Some((index, extent)) if extent.is_some() || self.place_of(&index.text).is_none() => {
                    self.open_index(index, extent)
                }
                _ => others.push(item),
            }
        }
        others.into_iter().for_each(|item| self.item(item));
        assign.condition.iter().chain([&assign.value]).for_each(|part| self.expression(part));
        self.indices.clear();
    }

    #[inline(never)]
    fn for_loop(&mut self, written: &'a ast::Loop) {
        self.depth += 2;
        self.expression(&written.count);
        // After a clash the outer name must stay, or each of its uses would be an error too.
        let mut own = vec![&written.counter];
        own.extend(written.body.iter().flat_map(defined_names));
        own.retain(|name| match self.current_body {
            Some(_) => !self.locals.contains_key(&*name.text),
            None => !self.globals.contains_key(&*name.text),
        });
        self.define(&written.counter, Binding::Value);
        written.condition.iter().for_each(|condition| self.expression(condition));
        written.body.iter().for_each(|statement| self.statement(statement));
        for name in own {
            match self.current_body {
                Some(_) => _ = self.locals.remove(&*name.text),
                None => _ = self.globals.remove(&*name.text),
            }
            self.ended.insert(&name.text, written.span);
        }
        self.depth -= 2;
    }

    fn open_indices(&mut self, binders: &'a [Binder]) {
        binders.iter().for_each(|binder| self.open_index(binder.name.clone(), binder.extent.as_ref()));
    }

    fn open_index(&mut self, name: Name, extent: Option<&'a Expr>) {
        if self.indices.len() == MAX_PARTS {
            return self.report(Kind::Limit, name.span, format!("more than {MAX_PARTS} indices are open"), None);
        }
        self.depth += 1;
        extent.into_iter().for_each(|extent| self.expression(extent));
        self.depth -= 1;
        if let Some(open) = self.indices.iter().find(|open| open.text == name.text) {
            self.report_clash(&name, open.span, "is already an index here");
        } else if let (None, Some(&(span, Binding::Value))) = (self.current_body, self.globals.get(&*name.text)) {
            self.report_clash(&name, span, "is a tensor, a size or a loop's counter, so it cannot be an index");
        }
        self.indices.push(name);
    }

    /// Counts `added` toward the limits, and reports the place that first crosses one.
    fn expand(&mut self, added: Expansion, span: Span) {
        let before = self.expansion;
        let after = Expansion {
            nodes: before.nodes.saturating_add(added.nodes),
            depth: before.depth.max(self.depth + added.depth),
        };
        self.expansion = after;
        if self.current_body.is_none() && before.nodes <= MAX_NODES && after.nodes > MAX_NODES {
            let hint = "a `def` is expanded at every call; name a value that is used twice".to_string();
            self.report(Kind::Limit, span, format!("the program expands to more than {MAX_NODES} nodes"), Some(hint));
        }
        if self.current_body.is_none() && before.depth <= MAX_DEPTH && after.depth > MAX_DEPTH {
            let message = format!("calls, subscripts and lists nest more than {MAX_DEPTH} deep");
            self.report(Kind::Limit, span, message, Some("give an inner part a name of its own".into()));
        }
    }

    fn expression(&mut self, mut expr: &'a Expr) {
        // The operators around `expr`, each with how many of its operands have been read.
        let mut open: Vec<(&Expr, usize)> = Vec::new();
        loop {
            let is_literal = matches!(expr.kind, ExprKind::Integer(_) | ExprKind::Float(_) | ExprKind::Bool(_));
            let nodes = usize::from(!is_literal && !matches!(expr.kind, ExprKind::List(_)));
            self.expand(Expansion { nodes, depth: 0 }, expr.span);
            self.depth += 1;
            match &expr.kind {
                ExprKind::Name(name) => self.value(name, expr.span),
                ExprKind::List(items) => items.iter().for_each(|item| self.expression(item)),
                ExprKind::Postfix(postfix) => self.postfix(postfix),
                ExprKind::Call(call) => self.call(call, false),
                ExprKind::Chain(_) | ExprKind::Power(_) | ExprKind::Conditional(_) => open.push((expr, 0)),
                _ => {}
            }
            self.depth -= 1;
            expr = loop {
                let Some((outer, read)) = open.pop() else { return };
                if let Some(operand) = outer.operand(read) {
                    open.push((outer, read + 1));
                    break operand;
                }
            };
        }
    }

    /// Checks a name that is used as a value.
    fn value(&mut self, name: &str, span: Span) {
        self.unread.remove(name);
        self.unused_sizes.remove(name);
        let global = self.globals.get(name).map(|(_, binding)| binding);
        let is_known = self.indices.iter().any(|index| *index.text == *name)
            || self.locals.contains_key(name)
            || matches!(global, Some(Binding::Value))
            || CONSTANTS.iter().any(|(constant, _)| *constant == name);
        if is_known || self.errors.len() == MAX_ERRORS {
            return;
        }
        if self.reducer_parameters.iter().any(|value| *value.text == *name) {
            let message = format!("`{name}` is an element, which only `step` sees");
            return self.report(Kind::Name, span, message, None);
        }
        let is_function = global.is_some() || !self.all_definitions.contains_key(name) && Builtin::find(name).is_some();
        if is_function {
            let hint = format!("call it, as in `{name}(X)`");
            return self.report(Kind::Name, span, format!("`{name}` is a function, not a value"), Some(hint));
        }
        let values = self.globals.iter().filter(|(_, (_, binding))| matches!(binding, Binding::Value));
        let in_scope = values.map(|(name, _)| *name).chain(self.locals.keys().copied());
        let in_scope = in_scope.chain(self.indices.iter().map(|index| &*index.text));
        let hint = suggest(name, &mut in_scope.chain(["true", "false", "None", "inf", "nan"])).or_else(|| {
            let looks_like_index = !self.indices.is_empty() && name.len() == 1 && name != name.to_ascii_uppercase();
            looks_like_index
                .then(|| format!("an index is named on the left side, or by a reduction: `sum[{name}](...)`"))
        });
        self.undefined(name, span, format!("`{name}` is not defined"), hint);
    }

    fn undefined(&mut self, name: &str, span: Span, message: String, hint: Option<String>) {
        let error = match self.all_definitions.get(name) {
            _ if self.current_body == Some(name) => {
                Diagnostic::new(Kind::Name, span, format!("`{name}` uses itself, and there is no recursion"))
            }
            _ if self.defining.is_some_and(|defining| *defining.text == *name) => {
                let hint = match self.indices.first() {
                    Some(Name { text: index, .. }) => {
                        format!(
                            "write a loop: `var {name} = zeros([N])`, then `for {index} < N {{ {name}[{index}] := ... }}`"
                        )
                    }
                    None => format!("write a loop: `var {name} = ...`, then `for t < N {{ {name} := ... }}`"),
                };
                Diagnostic::new(Kind::Name, span, format!("`{name}` is read in its own definition")).hint(hint)
            }
            None if self.ended.contains_key(name) => Diagnostic::new(Kind::Name, span, message)
                .label(self.ended[name], "it ends with this loop")
                .hint("a value leaves a loop in a `var` that is defined before the loop"),
            Some(&later) if !self.globals.contains_key(name) => {
                let message = format!("`{name}` is used before its definition is complete");
                Diagnostic::new(Kind::Name, span, message).label(later, "defined here")
            }
            _ => Diagnostic::new(Kind::Name, span, message).maybe_hint(hint),
        };
        self.errors.push(error);
    }

    fn postfix(&mut self, Postfix { base, suffixes }: &'a Postfix) {
        let mut suffixes = &suffixes[..];
        match (&base.kind, suffixes) {
            (ExprKind::Name(other), [Suffix::Attribute(field), rest @ ..])
                if &**other == "other" && !self.other_fields.is_empty() =>
            {
                self.require_choice(field, &field.text, "a field", &self.other_fields.clone());
                suffixes = rest;
            }
            _ => self.expression(base),
        }
        for suffix in suffixes {
            match suffix {
                Suffix::Attribute(name) => self.require_choice(name, &name.text, "an attribute", &["T", "shape"]),
                Suffix::Subscript(items, _) => items.iter().for_each(|item| self.item(item)),
            }
        }
    }

    fn item(&mut self, item: &'a Item) {
        match item {
            Item::Expr(value) => self.expression(value),
            Item::Slice(parts) => parts.iter().flatten().for_each(|part| self.expression(part)),
            Item::Ellipsis => {}
        }
    }

    /// Reports `name` unless `meant`, its usual spelling, is one of `choices`.
    fn require_choice(&mut self, name: &Name, meant: &str, what: &str, choices: &[&str]) {
        if !choices.contains(&meant) && self.errors.len() < MAX_ERRORS {
            let listed = (!choices.is_empty()).then(|| format!("the choices are `{}`", choices.join("`, `")));
            let hint = suggest(&name.text, &mut choices.iter().copied()).or(listed);
            self.report(Kind::Name, name.span, format!("`{}` is not {what}", name.text), hint);
        }
    }

    fn call(&mut self, call: &'a Call, is_sample: bool) {
        self.callee(call, is_sample);
        let outer = self.indices.len();
        self.open_indices(call.indices.as_deref().unwrap_or_default());
        call.arguments.iter().for_each(|argument| self.expression(&argument.value));
        self.indices.truncate(outer);
    }

    /// Checks the name of a called function, and the names of its options.
    fn callee(&mut self, call: &'a Call, is_sample: bool) {
        let (name, span, has_indices) = (&*call.name.text, call.name.span, call.indices.is_some());
        let binding = self.globals.get(name).map(|(_, binding)| *binding);
        let builtin = if matches!(binding, None | Some(Binding::Value)) { Builtin::find(name) } else { None };
        let options: Vec<&str> = match (binding, builtin) {
            (Some(Binding::Function(function, expansion)), _) => {
                self.expand(expansion, span);
                function.parameters.iter().map(|(name, _)| &*name.text).collect()
            }
            (Some(Binding::Reducer(expansion)), _) => {
                self.expand(expansion, span);
                reduction_options(None, has_indices)
            }
            (_, Some(builtin)) if builtin.category == Category::Reduction => reduction_options(Some(name), has_indices),
            (_, Some(builtin)) if builtin.category == Category::Sample && !is_sample => {
                let hint = format!("write it alone after an input's `~`: `input X: f32[N] ~ {name}(0, 1)`");
                return self.report(Kind::Name, span, format!("`{name}` only makes sample data"), Some(hint));
            }
            (_, Some(builtin)) => builtin.parameter_list().into_iter().map(|(name, _)| name).collect(),
            _ if self.errors.len() == MAX_ERRORS => return,
            _ => {
                let functions = self.globals.iter().filter(|(_, (_, binding))| !matches!(binding, Binding::Value));
                let hint = match binding {
                    Some(_) => Some(format!("subscript a tensor with square brackets: `{name}[...]`")),
                    None => suggest_function(name, &mut functions.map(|(name, _)| *name)),
                };
                return self.undefined(name, span, format!("`{name}` is not a function"), hint);
            }
        };
        let is_def = matches!(binding, Some(Binding::Function(..)));
        for option in call.arguments.iter().filter_map(|argument| argument.name.as_ref()) {
            let meant = if is_def { &option.text } else { canonical_option(&option.text) };
            let what = format!("an option of `{name}`{}", if has_indices { " in index form" } else { "" });
            self.require_choice(option, meant, &what, &options);
        }
    }
}
