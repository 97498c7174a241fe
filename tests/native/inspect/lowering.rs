use std::collections::BTreeMap;

use nestling::internals::inspect::lowering;
use wasmparser::{Operator, Parser, Payload};

use super::Case;

/// Each instruction of a module, with its offset.
fn operators(wasm: &[u8]) -> Vec<(Operator<'_>, u32)> {
    let mut found = Vec::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::CodeSectionEntry(body) = payload.unwrap() else { continue };
        let operators = body.get_operators_reader().unwrap().into_iter_with_offsets().map(Result::unwrap);
        found.extend(operators.map(|(operator, offset)| (operator, offset as u32)));
    }
    found
}

#[test]
fn an_instruction_names_its_expression_and_its_loop() {
    let source = "input A: f32[5, 40]\noutput Y[i, j] = sqrt(A[i, j]) + 1\nschedule Y { vectorize(j, 4) }";
    let lowered = lowering(&Case::new(source).session).unwrap();
    let roots: Vec<u32> = operators(&lowered.wasm)
        .into_iter()
        .filter(|found| found.0 == Operator::F32x4Sqrt)
        .map(|found| found.1)
        .collect();
    assert!(!roots.is_empty());
    for offset in roots {
        let origin =
            lowered.origins.iter().find(|origin| (origin.bytes[0]..origin.bytes[1]).contains(&offset)).unwrap();
        let [from, to] = origin.span.unwrap().0;
        assert_eq!(&source[from as usize..to as usize], "sqrt(A[i, j])");
        assert_eq!(origin.within, Some(1), "the second loop of the nest is j");
    }
    assert!(lowered.passes[1].name == "vectorize" && lowered.passes[1].text.contains("lanes "));
}

#[test]
fn no_instruction_is_said_to_come_from_a_directives_number() {
    let source = "input A: f32[9, 40]\noutput Y[j] = sum[k](A[k, j])\nschedule Y { reorder(k, j); vectorize(j, 4) }";
    let origins = lowering(&Case::new(source).session).unwrap().origins;
    let last = origins.iter().filter_map(|origin| origin.span).map(|span| span.0[0] as usize).max();
    assert!(last.unwrap() < source.find("schedule").unwrap());
}

/// For each statement of the scheduled nest that has code, in their order, the names of its instructions.
fn code_of_statements(source: &str) -> Vec<Vec<String>> {
    let lowered = lowering(&Case::new(source).session).unwrap();
    let mut code: BTreeMap<u32, Vec<String>> = BTreeMap::new();
    for (operator, offset) in operators(&lowered.wasm) {
        let origin = lowered.origins.iter().find(|origin| (origin.bytes[0]..origin.bytes[1]).contains(&offset));
        if let Some(statement) = origin.and_then(|origin| origin.statement) {
            code.entry(statement).or_default().push(format!("{operator:?}").split(' ').next().unwrap().into());
        }
    }
    code.into_values().collect()
}

fn count(code: &[String], start: &str) -> usize {
    code.iter().filter(|name| name.starts_with(start)).count()
}

#[test]
fn each_statement_of_a_tiled_product_has_its_own_instructions() {
    let code = code_of_statements(
        "input A: f32[8, 8]\ninput B: f32[8, 16]\noutput C[i, j] = sum[k](A[i, k] * B[k, j])
         schedule C { tile(i, j, io, jo, ii, ji, 4, 8); reorder(jo, io, k, ii, ji); vectorize(ji); unroll(ii)
           cache_write(Cl, at=io); cache_read(B, Bp, at=jo) }
         schedule Bp { vectorize(ji); unroll(k) }",
    );
    let counts: Vec<_> =
        code.iter().map(|code| ["V128Load", "F32x4Mul", "V128Store"].map(|start| count(code, start))).collect();
    // Packing, the zeros of the tile, its step, and its store.
    assert_eq!(counts, [[16, 0, 16], [0, 0, 0], [6, 8, 0], [0, 0, 8]]);
    assert!(count(&code[1], "LocalSet") >= 8, "{:?}", code[1]);
}

#[test]
fn a_strided_store_that_is_put_off_stays_with_its_statement() {
    let code = code_of_statements(
        "input X: f32[4]\noutput Y[i, c < 3] = sqrt(X[i])\noutput Z = X + 1
         schedule Y { reorder(c, i); vectorize(i) }\nschedule Z { vectorize(i0) }",
    );
    let counts: Vec<_> = code.iter().map(|code| ["F32x4Sqrt", "V128Store"].map(|start| count(code, start))).collect();
    assert_eq!(counts, [[1, 4], [0, 1]]);
}
