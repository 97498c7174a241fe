use nestling::internals::diagnostic::Kind;
use nestling::internals::{Options, host};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::loaded::{Loaded, default_options};

/// Whole numbers add up exactly in any order, fused or not.
const MATMUL: &str = "
    input A: f32[13, 29] ~ reshape(arange(13 * 29) % 5, [13, 29])
    fixed input B: f32[29, 19] ~ reshape(arange(29 * 19) % 7 - 3, [29, 19])
    output C[i, j] = sum[k](A[i, k] * B[k, j])
";

fn check(source: &str) {
    for options in [default_options(), Options { scheduled: false, ..default_options() }] {
        Loaded::new(source, &options).assert_matches_interpreter();
    }
}

fn has_instruction(kernel: &Loaded, opcode: &[u8]) -> bool {
    kernel.module.bytes.windows(opcode.len()).any(|bytes| bytes == opcode)
}

#[wasm_bindgen_test]
fn a_product_under_the_automatic_schedule() {
    check(MATMUL);
}

#[wasm_bindgen_test]
fn a_product_under_a_written_schedule() {
    let directives = "tile(i, j, io, jo, ii, ji, 4, 8); reorder(jo, io, k, ii, ji); unroll(ii); vectorize(ji)";
    check(&format!("{MATMUL}schedule C {{ {directives}; cache_read(B, Bp, at=jo) }}"));
}

#[wasm_bindgen_test]
fn a_stencil_of_two_stages() {
    check(
        "input G: u8[9, 37] ~ uniform(0, 256)
        rows[y, x < 35] = i16(G[y, x]) + G[y, x + 1] + G[y, x + 2]
        output blur[y < 7, x] = u8((rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) // 9)",
    );
}

#[wasm_bindgen_test]
fn reductions_with_ties_masks_and_a_scatter() {
    check(
        "input X: i32[5, 67]
        output first = argmax(X, axis=1)
        output odd[i] = sum[j](X[i, j], where=X[i, j] % 2 == 1)
        output count[b < 10] = sum[i, j](1, where=X[i, j] == b)",
    );
}

#[wasm_bindgen_test]
fn multiply_adds_fuse_only_where_the_engine_can_and_never_under_strict() {
    const RELAXED_MADD: [u8; 3] = [0xfd, 0x85, 0x02];
    let usual = Loaded::new(MATMUL, &default_options());
    assert_eq!(has_instruction(&usual, &RELAXED_MADD), host::machine().relaxed_simd);
    let strict = Loaded::new(MATMUL, &Options { strict: true, ..default_options() });
    assert!(!has_instruction(&strict, &RELAXED_MADD));
    strict.assert_matches_interpreter();
}

#[wasm_bindgen_test]
fn a_fault_is_reported_and_the_next_run_works() {
    let kernel = Loaded::new("input T: u8[3]\ninput ids: i8[2]\noutput Y[i] = T[ids[i]]", &default_options());
    kernel.tensor("T").copy_from(&[5, 6, 7]);
    kernel.tensor("ids").copy_from(&[0, 3]);
    let error = kernel.run().unwrap_err();
    assert_eq!((error.kind, error.message.contains("subscript 3")), (Kind::Runtime, true));
    kernel.tensor("ids").copy_from(&[2, 0]);
    kernel.run().unwrap();
    assert_eq!(kernel.tensor("Y").to_vec(), [7, 5]);
}

#[wasm_bindgen_test]
fn timing_makes_every_run() {
    let kernel = Loaded::new("output count += u8(1)", &default_options());
    kernel.run().unwrap();
    assert!(host::time(&kernel.entry("run"), 41).unwrap() >= 0.0);
    assert_eq!(kernel.tensor("count").to_vec(), [42]);
}

#[wasm_bindgen_test]
fn a_module_that_the_engine_refuses_is_an_environment_error() {
    assert_eq!(host::compile(b"no module").unwrap_err().kind, Kind::Environment);
}

#[wasm_bindgen_test]
fn the_probe_knows_whether_kernels_round_a_multiply_add_once() {
    // The square of `A` is 1 + 2 ** -11 + 2 ** -24, which rounds to `B`.
    let kernel = Loaded::new("input A: f32[1]\ninput B: f32[1]\noutput Y = A * A - B", &default_options());
    kernel.tensor("A").copy_from(&(1.0 + 2f32.powi(-12)).to_le_bytes());
    kernel.tensor("B").copy_from(&(1.0 + 2f32.powi(-11)).to_le_bytes());
    kernel.run().unwrap();
    let expected = if host::machine().fused_multiply_add { 2f32.powi(-24) } else { 0.0 };
    assert_eq!(kernel.tensor("Y").to_vec(), expected.to_le_bytes());
}
