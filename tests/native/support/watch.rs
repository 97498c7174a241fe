//! Instruments a module so that it reports each load and store, and traps on one that leaves its buffer.

use std::ops::Range;

use nestling::internals::wasm::abi::SLACK;
use nestling::internals::wasm::isolated::MemoryRegion;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CodeSection, EntityType, Function, ImportSection, MemArg, TypeSection, ValType};

use super::runner::GUARD;

pub struct Watch {
    regions: Vec<MemoryRegion>,
    /// For each instruction, the region that it accessed first. It must stay in that region, so an access that jumps
    /// over a gap into another buffer is caught too.
    homes: Vec<Option<usize>>,
    /// The thread that runs the tasks. It is `None` during `init`, which sets up every scratch area.
    pub thread: Option<u32>,
}

impl Watch {
    /// `locate` gives the offset from `base` of the address that some words of the header add up to.
    pub fn new(regions: &[MemoryRegion], locate: &dyn Fn(&[u32]) -> Option<u32>) -> Watch {
        let place = |region: &MemoryRegion| {
            let start = if region.address_words.is_empty() { 0 } else { locate(&region.address_words)? };
            Some(MemoryRegion { bytes: start + region.bytes.start..start + region.bytes.end, ..region.clone() })
        };
        let mut regions: Vec<MemoryRegion> = regions.iter().filter_map(place).collect();
        regions.sort_by_key(|region| region.bytes.start);
        Watch { regions, homes: Vec::new(), thread: None }
    }

    /// The addresses between the regions.
    pub fn gaps(&self) -> impl Iterator<Item = Range<usize>> {
        self.regions.windows(2).map(|pair| GUARD + pair[0].bytes.end as usize..GUARD + pair[1].bytes.start as usize)
    }

    fn check(&mut self, instruction: usize, start: i64, size: i64, is_store: bool) -> Result<(), String> {
        if self.homes.len() <= instruction {
            self.homes.resize(instruction + 1, None);
        }
        let regions = &self.regions;
        let nearest =
            || regions.partition_point(|region| i64::from(region.bytes.start) <= start + 1024).saturating_sub(1);
        let home = self.homes[instruction].filter(|&home| regions[home].name != "a task's flag");
        let within =
            || regions.iter().position(|region| (region.bytes.start.into()..region.bytes.end.into()).contains(&start));
        let after_swap = home.filter(|&home| regions[home].is_swapped).map(|_| within().unwrap_or_else(nearest));
        let home = after_swap.filter(|&now| regions[now].is_swapped).or(home).or_else(within).unwrap_or_else(nearest);
        self.homes[instruction] = Some(home);

        let region = &regions[home];
        let (offset, length) = (start - i64::from(region.bytes.start), region.bytes.len() as i64);
        // A load must begin at an element. Only the rest of its vector may lie in the slack.
        let [before, after] = if is_store { [0; 2] } else { region.overreach.map(i64::from) };
        let end = if is_store { length } else { length + after + i64::from(SLACK) };
        let problem = if offset < -before || offset >= length + after || offset + size > end {
            "outside it"
        } else if is_store && region.is_read_only {
            "which is not to be written"
        } else if region.thread.is_some() && self.thread.is_some_and(|thread| Some(thread) != region.thread) {
            "in another thread's scratch"
        } else {
            return Ok(());
        };
        let action = if is_store { "store" } else { "load" };
        Err(format!("a {action} of {size} bytes at {offset} of the {length} of {}, {problem}", region.name))
    }
}

/// The import that a [`reporting`] module calls. The size of a store is negative.
pub fn access(
    mut caller: wasmi::Caller<Watch>,
    pointer: u32,
    offset: u32,
    size: i32,
    instruction: u32,
) -> Result<(), wasmi::Error> {
    let start = i64::from(pointer) + i64::from(offset) - GUARD as i64;
    caller.data_mut().check(instruction as usize, start, size.abs().into(), size < 0).map_err(wasmi::Error::new)
}

/// Instruments a module, which must have no atomic instructions. The result imports [`access`] before its memory.
pub fn reporting(bytes: &[u8]) -> Vec<u8> {
    let mut rewritten = wasm_encoder::Module::new();
    Reporter::default().parse_core_module(&mut rewritten, wasmparser::Parser::new(0), bytes).unwrap();
    rewritten.finish()
}

#[derive(Default)]
struct Reporter {
    /// The number of parameters of each function type.
    parameters: Vec<usize>,
    /// The number of parameters of each function that is still to be rewritten, in reverse order.
    functions: Vec<usize>,
    instructions: i32,
    /// The memory immediate of the instruction that was just read, if it has one.
    memarg: Option<wasmparser::MemArg>,
}

type Rewritten<T = ()> = Result<T, reencode::Error>;

/// The added locals: one for a value of each type, by the start of an instruction's name, then one for an address.
const SPILL_LOCALS: [(&str, ValType); 5] = [
    ("I32", ValType::I32),
    ("I64", ValType::I64),
    ("F32", ValType::F32),
    ("F64", ValType::F64),
    ("V128", ValType::V128),
];

impl Reencode for Reporter {
    type Error = std::convert::Infallible;

    fn function_index(&mut self, index: u32) -> Rewritten<u32> {
        Ok(index + 1)
    }

    fn mem_arg(&mut self, memarg: wasmparser::MemArg) -> Rewritten<MemArg> {
        self.memarg = Some(memarg);
        reencode::utils::mem_arg(self, memarg)
    }

    fn parse_type_section(&mut self, types: &mut TypeSection, section: wasmparser::TypeSectionReader) -> Rewritten {
        self.parameters =
            section.clone().into_iter_err_on_gc_types().map(|signature| signature.unwrap().params().len()).collect();
        reencode::utils::parse_type_section(self, types, section)?;
        types.ty().function([ValType::I32; 4], []);
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: wasmparser::ImportSectionReader,
    ) -> Rewritten {
        imports.import("watch", "access", EntityType::Function(self.parameters.len() as u32));
        reencode::utils::parse_import_section(self, imports, section)
    }

    fn parse_function_section(
        &mut self,
        functions: &mut wasm_encoder::FunctionSection,
        section: wasmparser::FunctionSectionReader,
    ) -> Rewritten {
        self.functions =
            section.clone().into_iter().map(|type_index| self.parameters[type_index.unwrap() as usize]).collect();
        self.functions.reverse();
        reencode::utils::parse_function_section(self, functions, section)
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: wasmparser::FunctionBody) -> Rewritten {
        let (mut first_added, mut locals) = (self.functions.pop().unwrap() as u32, Vec::new());
        for local in body.get_locals_reader()? {
            let (count, local_type) = local?;
            first_added += count;
            locals.push((count, self.val_type(local_type)?));
        }
        locals.extend(SPILL_LOCALS.iter().map(|local| (1, local.1)).chain([(1, ValType::I32)]));
        let (mut function, address) = (Function::new(locals), first_added + SPILL_LOCALS.len() as u32);
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            let instruction = self.instruction(operator.clone())?;
            if let Some(memarg) = self.memarg.take() {
                let name = format!("{operator:?}");
                let (is_store, size) = (name.contains("Store"), 1 << memarg.max_align);
                let value = SPILL_LOCALS.iter().position(|local| name.starts_with(local.0));
                let value = value.filter(|_| is_store || name.contains("Lane")).map(|index| first_added + index as u32);
                let mut sink = function.instructions();
                value.iter().for_each(|&value| _ = sink.local_set(value));
                sink.local_tee(address).i32_const(memarg.offset as i32).i32_const(if is_store { -size } else { size });
                sink.i32_const(self.instructions).call(0).local_get(address);
                value.iter().for_each(|&value| _ = sink.local_get(value));
                self.instructions += 1;
            }
            function.instruction(&instruction);
        }
        code.function(&function);
        Ok(())
    }
}
