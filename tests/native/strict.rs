//! The hashes of results under `strict`. tests/package/engines.mjs expects the same ones of Node and the browsers.

use std::fmt::Write;
use std::fs;

use nestling::internals::Machine;
use nestling::internals::ir::{DType, Role, TensorId};
use nestling::internals::machine::ByteDot;
use nestling::internals::program::Program;
use nestling::internals::{Options, compile};

use crate::support::runner;

/// Every input takes the same stream of bytes, so floats meet every exponent, subnormals and NaNs.
fn noise(length: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(1u32), |state| Some(state.wrapping_mul(1664525).wrapping_add(1013904223)));
    states.skip(1).take(length).map(|state| (state >> 24) as u8).collect()
}

/// FNV-1a. The sign and payload of a NaN are the engine's to choose, so every NaN counts as all ones.
fn hash(dtype: DType, mut bytes: Vec<u8>) -> u32 {
    let float = match dtype {
        DType::F16 => Some((2, 0x7c00)),
        DType::BF16 => Some((2, 0x7f80)),
        DType::F32 => Some((4, 0x7f80_0000)),
        DType::F64 => Some((8, 0x7ff << 52)),
        _ => None,
    };
    if let Some((width, infinity)) = float {
        for element in bytes.chunks_mut(width) {
            let bits = element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            if bits & !(1 << (8 * width - 1)) > infinity {
                element.fill(0xff);
            }
        }
    }
    bytes.iter().fold(2166136261, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(16777619))
}

#[test]
fn results_hash_as_they_do_in_every_engine() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/strict");
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "nest"));
    files.sort();
    let mut lines = String::new();
    for file in files {
        let graph = Program::parse(&fs::read_to_string(&file).unwrap()).unwrap().check(&[], &[]).unwrap();
        let options = Options { scheduled: true, threads: 1, strict: true, machine: Machine::portable(false) };
        let module = compile(&graph, &options).unwrap().module;
        let inputs = graph.tensors.iter().enumerate().filter(|(_, tensor)| matches!(tensor.role, Role::Input { .. }));
        let filled: Vec<_> = inputs.map(|(id, tensor)| (TensorId(id), noise(tensor.bytes() as usize))).collect();
        let inputs: Vec<_> = filled.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
        for (id, bytes) in runner::run(&module, &graph.tensors, &inputs).unwrap() {
            let tensor = &graph.tensors[id.0];
            let file = file.file_name().unwrap().display();
            writeln!(lines, "{:08x} {file} {}", hash(tensor.dtype, bytes), tensor.name).unwrap();
        }
    }
    expect_test::expect_file!["../strict/hashes.txt"].assert_eq(&lines);
}

#[test]
fn a_strict_module_is_the_same_for_every_machine() {
    let bytes = "input A: u8[24, 64]\ninput B: i8[64, 32]\noutput C[i, j] = sum[k](i32(A[i, k]) * B[k, j])";
    let unusual = Machine {
        byte_dot: ByteDot::Signed,
        vector_registers: 32,
        reorders_loads: false,
        cache_bytes: [1 << 10, 1 << 12, 1 << 14],
        ..Machine::portable(true)
    };
    for source in [bytes, include_str!("../strict/network.nest"), include_str!("../strict/reductions.nest")] {
        let graph = Program::parse(source).unwrap().check(&[], &[]).unwrap();
        let [plain, other] = [Machine::portable(false), unusual].map(|machine| {
            compile(&graph, &Options { scheduled: true, threads: 1, strict: true, machine }).unwrap().module.bytes
        });
        assert!(plain == other, "{source}");
    }
}
