//! What the playground shows must be what the kernel does.

mod loops;
mod lowering;
mod random;
mod reduction;
mod report;
mod sections;
mod spot_check;
mod trace;

use nestling::internals::Machine;
use nestling::internals::inspect::{ProgramRequest, Session};
use nestling::internals::ir::{Scalar, TensorId};

/// `wasmi` fuses its relaxed multiply-adds.
const ENGINES: [Machine; 2] = [Machine::portable(false), Machine::portable(true)];

fn request(source: &str) -> ProgramRequest {
    ProgramRequest { source: source.into(), sizes: Default::default(), threads: 2 }
}

struct Case {
    session: Session,
    samples: Vec<(TensorId, Vec<u8>)>,
}

impl Case {
    fn new(source: &str) -> Case {
        Case::on(&request(source), ENGINES[0])
    }

    fn on(request: &ProgramRequest, machine: Machine) -> Case {
        let session =
            Session::new(request, machine).unwrap_or_else(|error| panic!("{}", error.render(&request.source)));
        Case { samples: session.inputs(&|_| None).unwrap(), session }
    }

    /// The elements of each output, from running the module.
    fn kernel_outputs(&self) -> Vec<(TensorId, Vec<Scalar>)> {
        let tensors = &self.session.graph.tensors;
        let inputs: Vec<_> = self.samples.iter().map(|(id, bytes)| (*id, &bytes[..])).collect();
        let module = nestling::internals::emit(&self.session.nest, &self.session.options, &mut |_, _| {}).unwrap();
        let outputs = crate::support::runner::run(&module, tensors, &inputs).unwrap();
        let elements = |id: TensorId, bytes: &[u8]| {
            (0..tensors[id.0].elements() as usize).map(|at| Scalar::read(tensors[id.0].dtype, bytes, at)).collect()
        };
        outputs.iter().map(|(id, bytes)| (*id, elements(*id, bytes))).collect()
    }
}

fn same_bits(a: Scalar, b: Scalar) -> bool {
    a == b || a.as_f64().is_nan() && b.as_f64().is_nan()
}

const SPREAD: &str = "reducer spread(x) {
  init lo = inf, hi = -inf
  step lo = min(lo, x), hi = max(hi, x)
  merge lo = min(lo, other.lo), hi = max(hi, other.hi)
  result hi - lo
}";

/// Programs whose outputs are reductions, under every way of regrouping one.
fn reductions() -> Vec<String> {
    let schedules = [
        "",
        "schedule S {}",
        "schedule S { vectorize(k, 4) }",
        "schedule S { vectorize(r); unroll(k, 2) }",
        "schedule S { split(k, ko, ki, 8); vectorize(ki, 3) }",
        "schedule S { split(k, ko, ki, 8, tail=\"mask\"); vectorize(ki) }",
        "schedule S { split(k, ko, ki, 10); parallel(ko); vectorize(ki, 4) }",
        "schedule S { split(k, ko, ki, 5); rfactor(ki, P) }",
        "schedule S { split(k, ko, ki, 5); rfactor(ko, P) }\nschedule P { vectorize(ki, 2) }",
        "schedule S { split(k, ko, ki, 6); reorder(ko, r); cache_write(Sl, at=ko); cache_read(X, Xp, at=ko) }",
        "schedule S { split(r, ro, ri, 2, tail=\"shift\"); reorder(k, ri); cache_write(Sl, at=ro) }",
    ];
    let definitions = [
        "sum[k](X[r, k] * X[2 - r, k])",
        "argmax[k](floor(X[r, k] * 2))",
        "argmin[k](i32(X[r, k] * 2), select_last_index=true)",
        "var[k](X[r, k] + 100)",
        "spread[k](X[r, k])",
        "tanh(mean[k](exp(X[r, k]), where=X[r, k] > 0.2 * r))",
    ];
    let mut programs = Vec::new();
    for definition in definitions {
        programs.extend(
            schedules.map(|schedule| format!("input X: f32[3, 23]\n{SPREAD}\noutput S[r] = {definition}\n{schedule}")),
        );
    }
    programs.extend(
        [
            "input G: i32[40]\ninput W: f32[40]\noutput S[b < 12] = sum[k](W[k], where=G[k] == b)",
            "input X: f32[2, 13]\noutput S[r, i < 13] = sum[j](X[r, j], where=j <= i)",
            "input X: f32[13]\noutput S[i < 13] = sum[j](X[j], where=j > i)",
            "input X: f32[2, 3, 2, 5, 3]\noutput S = sum(X, axis=[1, 3])",
            "input X: f32[300]\noutput S = sum(X)",
            "input X: f16[3, 9]\noutput S[r] += sum[k](X[r, k])",
            "fixed input B: f32[9, 10]\ninput A: f32[7, 9]\noutput S = A @ B",
            "input X: f32[3, 17]\nP = softmax(X)\noutput S[r] = sum[k](P[r, k] * k)",
            "input X: f32[6, 8]\nt[y, x] = X[y, x] * 3\noutput S[y < 4, x] = sum[d < 3](t[y + d, x])\nschedule S {}\nschedule t { compute_at(S, y); store_root() }",
        ]
        .map(String::from),
    );
    programs
}
