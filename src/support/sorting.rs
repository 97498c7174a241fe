//! Stable sorts that share one copy of the algorithm. Each use of the standard ones adds kilobytes of wasm.

use std::cmp::Ordering;

pub trait Order<T> {
    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K);
    fn order_with(&mut self, compare: &dyn Fn(&T, &T) -> Ordering);

    fn order(&mut self)
    where
        T: Ord;
    /// Also drops what repeats.
    fn order_distinct(&mut self)
    where
        T: Ord;
}

impl<T> Order<T> for Vec<T> {
    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        let sources = sorted_positions(self.len(), &|a, b| key(&self[a]).cmp(&key(&self[b])));
        permute(sources, &mut |a, b| self.swap(a, b));
    }

    fn order_with(&mut self, compare: &dyn Fn(&T, &T) -> Ordering) {
        let sources = sorted_positions(self.len(), &|a, b| compare(&self[a], &self[b]));
        permute(sources, &mut |a, b| self.swap(a, b));
    }

    fn order(&mut self)
    where
        T: Ord,
    {
        if !self.is_sorted() {
            let sources = sorted_positions(self.len(), &|a, b| self[a].cmp(&self[b]));
            permute(sources, &mut |a, b| self.swap(a, b));
        }
    }

    fn order_distinct(&mut self)
    where
        T: Ord,
    {
        self.order();
        self.dedup();
    }
}

#[inline(never)]
fn sorted_positions(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..count).collect();
    positions.sort_unstable_by(|&a, &b| compare(a, b).then(a.cmp(&b)));
    positions
}

/// Brings the item at `sources[n]` to `n`, one cycle at a time.
#[inline(never)]
fn permute(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut at = start;
        loop {
            let source = std::mem::replace(&mut sources[at], at);
            if source == start {
                break;
            }
            swap(at, source);
            at = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Order;

    #[test]
    fn it_sorts_as_the_standard_stable_sort_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..100 {
            let mut ours: Vec<(u8, u32)> = (0..count).map(|_| (random.u8(..8), random.u32(..))).collect();
            let mut standard = ours.clone();
            ours.order_by(|item| item.0);
            standard.sort_by_key(|item| item.0);
            assert_eq!(ours, standard);
            ours.order();
            assert!(ours.is_sorted());
        }
    }
}
