#include "../kernel.h"

KERNEL(const f32 logits[restrict B][CLASSES], const i32 label[restrict B], f32 out[restrict B]) {
  for (int b = 0; b < B; b++) out[b] = logsumexp(CLASSES, logits[b]) - logits[b][label[b]];
}
