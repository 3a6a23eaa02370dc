//! Finding the few items of a list that matter.

/// Removes items, in ever smaller runs, for as long as `still_fails` accepts what is left.
pub(super) fn minimize<T: Clone>(mut items: Vec<T>, mut still_fails: impl FnMut(&[T]) -> bool) {
    let mut run = items.len();
    while run > 0 {
        // From the end, since later items depend on earlier ones and not the other way round.
        let mut end = items.len();
        while end > 0 {
            let start = end.saturating_sub(run);
            let rest = [&items[..start], &items[end..]].concat();
            if still_fails(&rest) {
                items = rest;
            }
            end = start;
        }
        run = if run == 1 { 0 } else { run.div_ceil(2).min(items.len()) };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_only_what_the_failure_needs_in_few_tries() {
        let (mut smallest, mut tries) = (Vec::new(), 0);
        super::minimize((0..1000).collect(), |rest| {
            tries += 1;
            let fails = rest.contains(&17) && rest.contains(&801);
            if fails {
                smallest = rest.to_vec();
            }
            fails
        });
        assert_eq!(smallest, [17, 801]);
        assert!(tries < 60, "{tries}");
    }
}
