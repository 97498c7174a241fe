//! One walk over the statements, for all that lowering must know ahead: what each touches and costs, when each
//! temporary dies, and how it is accessed.

use rustc_hash::FxHashMap;

use super::{lane_count, storage};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::ir::{DType, ExprId, Index, Node, TensorId, Var};
use crate::math;
use crate::nest::{Assign, ForLoop, Nest, Stmt};
use crate::support::sorting::Order;

/// The most straight-line code that one function takes from a root.
pub const LONGEST_RUN: u64 = 5000;

/// What a float function costs, against one instruction.
const FUNCTION_COST: u64 = 20;

pub struct Item<'a> {
    pub stmt: &'a Stmt,
    pub body: Vec<Item<'a>>,
    /// The nodes that the statement itself evaluates, operands first.
    pub exprs: Vec<ExprId>,
    /// The buffers from outside that it reads or writes, sorted.
    pub touched: Vec<TensorId>,
    /// Sorted.
    pub written: Vec<TensorId>,
    /// Whether an `Assign` reads a buffer that it writes.
    pub updates: bool,
    /// The temporaries that it is the last to use.
    pub frees: Vec<TensorId>,
    /// About how many instructions it runs, at most.
    pub cost: u64,
    /// About how many instructions it has outside loops.
    pub size: u64,
    pub may_fault: bool,
    /// Whether it is a loop that goes to threads.
    pub is_threaded: bool,
    pub holds_threaded: bool,
    pub holds_loop: bool,
    /// For an `Alloc`, its position in [`Survey::allocations`].
    pub allocation: usize,
}

/// One life of a temporary.
pub struct Allocation<'a> {
    pub buffer: TensorId,
    /// The one that its elements are stored in.
    pub dtype: DType,
    /// Whether more than one function or thread must see it.
    pub needs_memory: bool,
    pub accesses: Vec<Access<'a>>,
    is_threaded: bool,
    nesting: usize,
}

pub struct Access<'a> {
    pub subscripts: &'a [Index],
    pub lanes: Option<Var>,
    pub is_store: bool,
    pub assign: Option<&'a Assign>,
    /// How many loops lie around it.
    pub depth: usize,
    /// Whether no loop and no `If` lies between the `Alloc` and it.
    pub is_certain: bool,
    /// The widest element that its statement loads.
    pub widest: usize,
}

pub struct Survey<'a> {
    nest: &'a Nest,
    has_threads: bool,
    pub allocations: Vec<Allocation<'a>>,
    /// The greatest nesting of loops.
    pub deepest: usize,
    living: FxHashMap<TensorId, usize>,
    lanes: Option<Var>,
    depth: usize,
    /// How many loops and `If`s are open.
    nesting: usize,
    is_threaded: bool,
}

impl Item<'_> {
    pub fn is_straight(&self) -> bool {
        !matches!(self.stmt, Stmt::Loop(_) | Stmt::If(..))
    }
}

pub fn total(items: &[Item], measure: fn(&Item) -> u64) -> u64 {
    items.iter().fold(0, |sum, item| sum.saturating_add(measure(item)))
}

/// The most iterations that a loop can have.
pub fn most_trips(each: &ForLoop) -> u64 {
    (each.end.clone() - &each.start).greatest().clamp(0, each.var.range.hi - each.var.range.lo + 1) as u64
}

impl<'a> Survey<'a> {
    pub fn new(nest: &'a Nest, has_threads: bool) -> Survey<'a> {
        Survey {
            nest,
            has_threads,
            allocations: Vec::new(),
            deepest: 0,
            living: FxHashMap::default(),
            lanes: None,
            depth: 0,
            nesting: 0,
            is_threaded: false,
        }
    }

    pub fn root(&mut self, stmts: &'a [Stmt]) -> Result<Vec<Item<'a>>> {
        let (items, _) = self.list(stmts)?;
        if total(&items, |item| item.size) > LONGEST_RUN {
            for item in items.iter().filter(|item| matches!(item.stmt, Stmt::Alloc(_))) {
                self.allocations[item.allocation].needs_memory = true;
            }
        }
        storage::narrow(self.nest, &items, &mut self.allocations);
        Ok(items)
    }

    /// Also gives the buffers from outside that the statements touch.
    fn list(&mut self, stmts: &'a [Stmt]) -> Result<(Vec<Item<'a>>, Vec<TensorId>)> {
        let mut items = Vec::with_capacity(stmts.len());
        for stmt in stmts {
            items.push(self.item(stmt)?);
        }
        let mut last_uses: FxHashMap<TensorId, usize> = FxHashMap::default();
        for at in (0..items.len()).rev() {
            if let Stmt::Alloc(buffer) = *items[at].stmt {
                items[last_uses.remove(&buffer).unwrap_or(at)].frees.push(buffer);
            }
            for &buffer in &items[at].touched {
                last_uses.entry(buffer).or_insert(at);
            }
        }
        Ok((items, last_uses.into_keys().collect()))
    }

    fn item(&mut self, stmt: &'a Stmt) -> Result<Item<'a>> {
        let mut item = Item {
            stmt,
            body: Vec::new(),
            exprs: stmt.own_nodes(&self.nest.exprs),
            touched: Vec::new(),
            written: Vec::new(),
            updates: false,
            frees: Vec::new(),
            cost: 0,
            size: 0,
            may_fault: matches!(stmt, Stmt::Check(_)),
            is_threaded: false,
            holds_threaded: false,
            holds_loop: false,
            allocation: self.allocations.len(),
        };
        self.own_work(&mut item);
        let outer = (self.lanes, self.depth, self.nesting, self.is_threaded);
        let body = match stmt {
            Stmt::Alloc(buffer) => {
                self.living.insert(*buffer, self.allocations.len());
                let (is_threaded, nesting, accesses) = (self.is_threaded, self.nesting, Vec::new());
                self.allocations.push(Allocation {
                    buffer: *buffer,
                    dtype: self.nest.buffers[buffer.0].dtype,
                    needs_memory: false,
                    accesses,
                    is_threaded,
                    nesting,
                });
                &[][..]
            }
            Stmt::Loop(each) => {
                check_range(each)?;
                item.is_threaded = each.parallel && self.has_threads && !self.is_threaded && most_trips(each) > 1;
                self.is_threaded |= item.is_threaded;
                (self.depth, self.nesting) = (self.depth + 1, self.nesting + 1);
                self.deepest = self.deepest.max(self.depth);
                &each.body
            }
            Stmt::Lanes(var, body) => {
                self.lanes = Some(*var);
                body
            }
            Stmt::If(_, body) => {
                self.nesting += 1;
                body
            }
            Stmt::Assign(_) | Stmt::Check(_) => &[][..],
        };
        let (body, touched) = self.list(body)?;
        (self.lanes, self.depth, self.nesting, self.is_threaded) = outer;
        item.touched.extend(touched);
        for inner in &body {
            item.written.extend(&inner.written);
            item.may_fault |= inner.may_fault;
            item.holds_threaded |= inner.holds_threaded || inner.is_threaded;
            item.holds_loop |= inner.holds_loop || matches!(inner.stmt, Stmt::Loop(_));
        }
        let (cost, size) = (total(&body, |inner| inner.cost), total(&body, |inner| inner.size));
        let (cost, size) = match stmt {
            Stmt::Loop(each) => (cost.saturating_add(1).saturating_mul(most_trips(each)), 10),
            _ => (cost, size),
        };
        item.touched.order_distinct();
        item.written.order_distinct();
        Ok(Item { body, cost: cost.saturating_add(item.cost), size: size + item.cost, ..item })
    }

    /// Records the statement's own loads and stores, and what it costs.
    fn own_work(&mut self, item: &mut Item<'a>) {
        let exprs = &self.nest.exprs;
        let assign = if let Stmt::Assign(assign) = item.stmt { Some(assign) } else { None };
        let mut accesses = Vec::new();
        let mut widest = 1;
        for &id in &item.exprs {
            let (bytes, mut cost) = (exprs.dtype(id).bytes(), 1);
            match exprs.node(id) {
                Node::Load(buffer, subscripts) => {
                    accesses.push((*buffer, subscripts, false));
                    widest = widest.max(bytes);
                }
                Node::Apply(op, _) if math::covers(*op) => cost = FUNCTION_COST,
                _ => {}
            }
            item.cost += cost * (lane_count(self.lanes) * bytes).div_ceil(16) as u64;
        }
        let loads = accesses.len();
        for store in assign.map_or(&[][..], |assign| &assign.stores) {
            accesses.push((store.buffer, &store.subscripts, true));
            item.written.push(store.buffer);
            item.updates |= accesses[..loads].iter().any(|load| load.0 == store.buffer);
        }
        for (buffer, subscripts, is_store) in accesses {
            item.touched.push(buffer);
            let Some(&at) = self.living.get(&buffer) else { continue };
            let allocation = &mut self.allocations[at];
            allocation.needs_memory |= allocation.is_threaded != self.is_threaded;
            let (lanes, depth, is_certain) = (self.lanes, self.depth, self.nesting == allocation.nesting);
            allocation.accesses.push(Access { subscripts, lanes, is_store, assign, depth, is_certain, widest });
        }
    }
}

fn check_range(each: &ForLoop) -> Result<()> {
    if DType::I32.range().covers(each.var.range) && each.var.range.hi < i32::MAX.into() {
        return Ok(());
    }
    let label = &each.label;
    let message = format!("the loop {} of {} has 2^31 iterations or more", label.name, label.stage);
    Err(Diagnostic::new(Kind::Limit, label.span(), message))
}
