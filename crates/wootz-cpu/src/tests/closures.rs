//! The closure forms against plain loops.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::scan::{cpu_with_serial_pool, cpus};
use super::{TINY, TYPICAL, cpu};
use crate::{Cpu, Isa, ScanKind};

/// `x -> a x + b`, and how many were composed.
type Affine = [u32; 3];

const INITIAL: Affine = [3, 5, 1];

/// Does not commute.
fn compose([a, b, count]: Affine, [c, d, more]: Affine) -> Affine {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d), count + more]
}

/// Calls `check` with values, and keys whose runs have a mix of lengths.
fn for_each_case(check: impl Fn(&Cpu, &[u16], &[Affine])) {
    let mut rng = Rng::with_seed(1);
    for cpu in cpus().iter().chain([&cpu_with_serial_pool()]) {
        for len in [0, 1, rng.usize(2..700), rng.usize(30_000..40_000)] {
            let values: Vec<_> = (0..len).map(|_| [rng.u32(..) | 1, rng.u32(..), 1]).collect();
            let mut keys = Vec::new();
            while keys.len() < len {
                let longest = 1 << rng.usize(0..13).saturating_sub(rng.usize(0..13));
                keys.resize(len.min(keys.len() + rng.usize(1..=longest)), rng.u16(..));
            }
            check(cpu, &keys, &values);
        }
    }
}

fn offsets_of(keys: &[u16]) -> Vec<usize> {
    let is_edge = |&at: &usize| at == 0 || at == keys.len() || keys[at - 1] != keys[at];
    (0..=keys.len()).filter(is_edge).collect()
}

fn naive_scan(values: &[Affine], offsets: &[usize], kind: ScanKind<Affine>) -> Vec<Affine> {
    let mut results = Vec::new();
    for segment in offsets.windows(2) {
        let mut fold = if kind == ScanKind::Inclusive { [1, 0, 0] } else { INITIAL };
        for &value in &values[segment[0]..segment[1]] {
            let next = compose(fold, value);
            results.push(if matches!(kind, ScanKind::Exclusive(_)) { fold } else { next });
            fold = next;
        }
    }
    results
}

#[test]
fn scans_keep_the_order_of_their_terms() {
    for_each_case(|cpu, keys, values| {
        let offsets = offsets_of(keys);
        for kind in
            [ScanKind::Inclusive, ScanKind::InclusiveFrom(INITIAL), ScanKind::Exclusive(INITIAL)]
        {
            let mut out = values.to_vec();
            cpu.scan(None, &mut out, kind, compose).unwrap();
            assert!(out == naive_scan(values, &[0, values.len()], kind));
            let expected = naive_scan(values, &offsets, kind);
            cpu.scan_segments(Some(values), &offsets, &mut out, kind, compose).unwrap();
            assert!(out == expected);
            out.fill([0; 3]);
            cpu.scan_by_key(keys, Some(values), &mut out, kind, u16::eq, compose).unwrap();
            assert!(out == expected);
        }
    });
}

#[test]
fn reductions_and_runs_match_plain_loops() {
    for_each_case(|cpu, keys, values| {
        let fold = |values: &[Affine], initial| values.iter().copied().fold(initial, compose);
        assert_eq!(cpu.reduce(values, INITIAL, compose).unwrap(), fold(values, INITIAL));

        let offsets = offsets_of(keys);
        let runs = || offsets.windows(2).map(|run| &values[run[0]..run[1]]);
        let count = runs().len();
        let (mut out, mut firsts, mut lengths) =
            (vec![[0; 3]; count], vec![0; count], vec![0; count / 2]);
        cpu.reduce_segments(values, &offsets, &mut out, INITIAL, compose).unwrap();
        assert!(runs().map(|run| fold(run, INITIAL)).eq(out.iter().copied()));

        assert_eq!(
            cpu.reduce_by_key(keys, values, &mut firsts, &mut out, u16::eq, compose).unwrap(),
            count
        );
        assert!(runs().map(|run| fold(run, [1, 0, 0])).eq(out.iter().copied()));
        assert!(offsets[..count].iter().map(|&at| keys[at]).eq(firsts));

        assert_eq!(
            cpu.runs(keys, values, &mut [], &mut out, &mut lengths, u16::eq).unwrap(),
            count
        );
        assert!(runs().map(|run| run[0]).eq(out));
        assert!(runs().map(|run| run.len() as i64).take(count / 2).eq(lengths));
    });
}

#[test]
fn selections_and_maps_match_plain_loops() {
    for_each_case(|cpu, keys, values| {
        let (is_odd, len) = (|key: &u16| key % 2 == 1, keys.len());
        let having = |wanted| {
            values
                .iter()
                .zip(keys)
                .filter(move |(_, key)| is_odd(key) == wanted)
                .map(|(value, _)| *value)
        };
        let mut out = vec![[0; 3]; len];
        let count = cpu.select(keys, values, &mut out, is_odd).unwrap();
        assert!(
            having(true).chain(std::iter::repeat_n([0; 3], len - count)).eq(out.iter().copied())
        );
        assert_eq!(cpu.partition(keys, values, &mut out, is_odd).unwrap(), count);
        assert!(having(true).chain(having(false).rev()).eq(out.iter().copied()));

        let mut parts = [0; 3].map(|_| vec![0; len]);
        let counts = cpu
            .split(keys, parts.each_mut().map(Vec::as_mut_slice), is_odd, |&key| key < 9000)
            .unwrap();
        for (index, part) in parts.iter().enumerate() {
            let part_of = |key: &u16| if is_odd(key) { 0 } else { 1 + usize::from(*key >= 9000) };
            assert!(keys.iter().filter(|key| part_of(key) == index).eq(&part[..counts[index]]));
        }

        for right in [false, true] {
            cpu.adjacent_difference(values, &mut out, right, compose).unwrap();
            let neighbour = |at: usize| values.get(if right { at + 1 } else { at.wrapping_sub(1) });
            let expected =
                |at| neighbour(at).map_or(values[at], |&other| compose(values[at], other));
            assert!((0..len).map(expected).eq(out.iter().copied()));
        }
        cpu.transform(keys, &mut out, |&key| [key.into(); 3]).unwrap();
        cpu.for_each(&mut out, |at, item| item[0] = at as u32).unwrap();
        assert!((0..).zip(keys).map(|(at, &key)| [at, key.into(), key.into()]).eq(out));
    });
}

#[test]
fn a_long_f32_scan_stays_accurate() {
    let mut values = vec![0.1_f32; 20 << 20];
    cpu(Isa::Avx512, 2, TYPICAL)
        .scan(None, &mut values, ScanKind::Inclusive, |a, b| a + b)
        .unwrap();
    for at in (0..values.len()).step_by(99_991) {
        let exact = f64::from(0.1_f32) * (at + 1) as f64;
        assert!((f64::from(values[at]) / exact - 1.0).abs() < 2e-5, "{} at {at}", values[at]);
    }
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_the_threads_usable() {
    let (cpu, values) = (cpu(Isa::Avx512, 4, TINY), Vec::from_iter(0..200_000_u64));
    let mut out = vec![0; values.len()];
    let test = |&value: &u64| if value == 70_000 { panic!("refused") } else { true };
    let payload = catch_unwind(AssertUnwindSafe(|| cpu.select(&values, &values, &mut out, test)));
    assert_eq!(payload.unwrap_err().downcast_ref(), Some(&"refused"));
    assert_eq!(cpu.reduce(&values, 0, u64::max).unwrap(), 199_999);
}

#[test]
fn inconsistent_answers_still_give_a_partition() {
    let (cpu, values) = (cpu(Isa::Avx512, 4, TINY), Vec::from_iter(0..200_000_u64));
    let mut out = vec![0; values.len()];
    let count = cpu.partition(&values, &values, &mut out, |_| fastrand::bool()).unwrap();
    assert!(out[..count].is_sorted());
    out.sort_unstable();
    assert!(out == values);
    let mut lengths = vec![0; values.len()];
    let runs = cpu.runs(&values, &values, &mut [], &mut [], &mut lengths, |_, _| fastrand::bool());
    assert_eq!(lengths[..runs.unwrap()].iter().sum::<i64>(), 200_000);
}

#[test]
fn bad_lengths_and_offsets_are_refused_before_anything_is_written() {
    let (cpu, mut out) = (cpu(Isa::Avx512, 1, TYPICAL), [7; 4]);
    let mut scan = |values: &[u8], offsets: &[usize]| {
        cpu.scan_segments(Some(values), offsets, &mut out, ScanKind::Inclusive, u8::max)
            .unwrap_err()
            .to_string()
    };
    assert!(scan(&[1; 3], &[0, 3]).contains("4 items, not 3"));
    assert!(scan(&[1; 4], &[0, 3, 2]).contains("segment 1"));
    assert!(scan(&[1; 4], &[0, 5]).contains("past the 4 items"));
    assert!(scan(&[1; 4], &[]).contains("no offsets"));
    assert_eq!(out, [7; 4]);
}
