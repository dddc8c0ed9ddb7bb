//! Every vector type against plain loops.

use super::*;

/// # Safety
/// The processor has `V`'s instruction set.
unsafe fn check<V: Vector<Scalar: From<u16>>>() {
    let number = |value: usize| V::Scalar::from(value as u16);
    let numbers: Vec<_> = (0..V::LANES * V::LANES).map(number).collect();
    let expect = |vector: V, lane_value: &dyn Fn(usize) -> usize| {
        let mut lanes = vec![number(0); V::LANES];
        // SAFETY: `lanes` holds a whole vector.
        unsafe { vector.store(lanes.as_mut_ptr()) };
        assert_eq!(lanes, (0..V::LANES).map(lane_value).map(number).collect::<Vec<_>>());
    };
    // SAFETY: `numbers` holds a whole square, and `written` a whole vector.
    unsafe {
        let mut rows: Vec<_> = numbers.chunks(V::LANES).map(|row| V::load(row.as_ptr())).collect();
        let (ramp, three) = (rows[0], V::splat(number(3)));
        expect(ramp.mul_add(three, ramp).add(three), &|lane| 4 * lane + 3);
        expect(ramp.mul(ramp).swap_pairs(), &|lane| (lane ^ 1).pow(2));
        expect(ramp.pick_less(three), &|lane| lane.min(3));
        expect(ramp.pick_greater(three), &|lane| lane.max(3));
        expect(ramp.xor(three).xor(ramp).or(V::zero()).and(three), &|_| 3);
        assert_eq!(rows[1].first(), number(V::LANES));
        for distance in [1, 2, 4, 8].into_iter().filter(|&distance| distance < V::LANES) {
            expect(ramp.exchange(distance), &|lane| lane ^ distance);
        }
        for count in 0..=V::LANES {
            let loaded = V::load_masked(numbers[1..].as_ptr(), V::mask(count));
            expect(loaded, &|lane| if lane < count { lane + 1 } else { 0 });
            let mut written = vec![number(99); V::LANES];
            ramp.store_masked(written.as_mut_ptr(), V::mask(count));
            expect(V::load(written.as_ptr()), &|lane| if lane < count { lane } else { 99 });
        }
        V::transpose(&mut rows);
        for (index, &row) in rows.iter().enumerate() {
            expect(row, &|lane| lane * V::LANES + index);
        }
    }
}

#[test]
fn every_vector_type_agrees_with_plain_loops() {
    for isa in Isa::available() {
        // SAFETY: the processor has this instruction set.
        with_simd!(isa, S => unsafe {
            check::<<S as Simd>::F32>();
            check::<<S as Simd>::F64>();
        });
    }
}
