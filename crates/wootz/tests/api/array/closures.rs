//! The user's Rust closures: that each argument reaches its place.

use wootz::Device;
use wootz::array::{Closures, ScanKind, Side};

use crate::support::{Rig, assert_refused};

on_devices!(a_gpu_takes_no_closures: emulator, gpu);

fn cpu() -> Closures {
    Closures::new(&Device::cpu().unwrap()).unwrap()
}

fn a_gpu_takes_no_closures(rig: &Rig) {
    assert_refused(Closures::new(&rig.device), "need a CPU");
}

#[test]
fn folds_keep_their_order() -> wootz::Result<()> {
    let (cpu, keys, mut out) = (cpu(), [7, 7, 8, 8], [[0; 2]; 4]);
    // A number and the power of ten above it.
    let (digits, join) =
        ([1, 2, 3, 4].map(|digit| [digit, 10]), |[a, p]: [i32; 2], [b, q]: [i32; 2]| {
            [a * q + b, p * q]
        });
    let numbers = |out: [[i32; 2]; 4]| out.map(|[number, _]| number);
    assert_eq!(cpu.reduce(&digits, [9, 10], join)?[0], 91234);
    cpu.scan(&digits, &mut out, ScanKind::Exclusive([0, 1]), join)?;
    assert_eq!(numbers(out), [0, 1, 12, 123]);
    cpu.scan_segments(&digits, &[1, 2, 4], &mut out, ScanKind::Inclusive, join)?;
    assert_eq!(numbers(out), [0, 2, 3, 34]);
    cpu.scan_by_key(&keys, &digits, &mut out, ScanKind::InclusiveFrom([5, 10]), i32::eq, join)?;
    assert_eq!(numbers(out), [51, 512, 53, 534]);
    cpu.reduce_segments(&digits, &[0, 3, 4], &mut out[2..], [0, 1], join)?;
    let mut firsts = [0; 2];
    assert_eq!(cpu.reduce_by_key(&keys, &digits, &mut firsts, &mut out[..2], i32::eq, join)?, 2);
    assert_eq!((firsts, numbers(out)), ([7, 8], [12, 34, 123, 4]));
    assert_refused(
        cpu.reduce_segments(&digits, &[0, 5], &mut out[..1], [0, 1], join),
        "reaches past",
    );
    Ok(())
}

#[test]
fn selections_count_their_results() -> wootz::Result<()> {
    let (cpu, values, keys, mut out) = (cpu(), [1, 2, 3, 4], [0, 0, 9, 0], [0; 4]);
    assert_eq!((cpu.select(&values, &keys, &mut out, |&key| key == 0)?, out), (3, [1, 2, 4, 0]));
    assert_eq!((cpu.partition(&values, &keys, &mut out, |&key| key > 0)?, out), (1, [3, 4, 2, 1]));
    let (mut low, mut high) = ([0], [0]);
    assert_eq!(
        cpu.partition3(&values, [&mut low, &mut out, &mut high], |&x| x < 2, |&x| x < 4)?,
        [1, 2, 1]
    );
    assert_eq!((low, out, high), ([1], [2, 3, 2, 1], [4]));
    let (mut firsts, mut lengths) = ([0; 3], [0; 3]);
    assert_eq!(cpu.unique_consecutive(&values, &mut firsts, |a, b| a / 2 == b / 2)?, 3);
    assert_eq!(firsts, [1, 2, 4]);
    cpu.run_length_encode(&keys, &mut [], &mut lengths, i32::eq)?;
    cpu.unique_by_key(&keys, &values, &mut firsts, &mut out, i32::eq)?;
    assert_eq!((firsts, out, lengths), ([0, 9, 0], [1, 3, 4, 1], [2, 1, 1]));
    Ok(())
}

#[test]
fn orders_are_stable() -> wootz::Result<()> {
    let (cpu, by_tens) = (cpu(), |a: &i32, b: &i32| a / 10 < b / 10);
    let (mut keys, mut values) = ([31, 12, 30, 11], ['a', 'b', 'c', 'd']);
    cpu.sort_segments_by_key(&mut keys, &mut values, &[0, 2, 4], by_tens)?;
    assert_eq!((keys, values), ([12, 31, 11, 30], ['b', 'a', 'd', 'c']));
    let (mut merged, mut theirs, mut indices) = ([0; 4], [' '; 4], [0; 2]);
    cpu.merge([&keys[2..], &keys[..2]], &mut merged, by_tens)?;
    assert_eq!(merged, [11, 12, 30, 31]);
    cpu.merge_by_key(
        [&keys[..2], &keys[2..]],
        [&values[..2], &values[2..]],
        &mut merged,
        &mut theirs,
        by_tens,
    )?;
    cpu.sort_by_key(&mut keys, &mut values, by_tens)?;
    assert_eq!([(merged, theirs), (keys, values)], [([12, 11, 31, 30], ['b', 'd', 'a', 'c']); 2]);
    cpu.search(&keys, &[19, 0], &mut indices, Side::Right, by_tens)?;
    cpu.sort_segments(&mut keys, &[2, 4], i32::lt)?;
    assert_eq!((indices, keys), ([2, 0], [12, 11, 30, 31]));
    Ok(())
}

#[test]
fn items_are_worked_on_one_by_one() -> wootz::Result<()> {
    let (cpu, mut x, mut y, mut text) = (cpu(), [0; 3], [0; 3], [const { String::new() }; 3]);
    cpu.for_each(&mut x, |at, item| *item = at * at)?;
    cpu.adjacent_difference(&x, &mut y, Side::Right, |value, next| next - value)?;
    cpu.transform_pairs(&x, &y, &mut text, |x, y| format!("{x}:{y}"))?;
    assert_eq!(text, ["0:1", "1:3", "4:4"]);
    cpu.transform(&text, &mut x, String::len)?;
    assert_eq!(x, [3; 3]);
    Ok(())
}
