//! Random problems of every family, against pages that may not be touched.

use fastrand::Rng;
use wootz_reference::Fence;
use wootz_reference::differential::{check_seed, seeds};

use super::{TINY, TYPICAL, cpu};
use crate::Isa;

#[test]
fn random_problems_of_every_family_match_the_reference() {
    let cpus =
        |isa| [cpu(isa, 1, TINY), cpu(isa, 3, TINY), cpu(isa, 1, TYPICAL), cpu(isa, 2, TYPICAL)];
    let cpus: Vec<_> = Isa::available().flat_map(cpus).collect();
    let mut failures = 0;
    for seed in seeds(0..20_000) {
        // After a crash, --nocapture shows the seed.
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed.rotate_left(32));
        let cpu = &cpus[rng.usize(..cpus.len())];
        let check = || check_seed(cpu, 2_000_000, seed);
        // A fence moves operands off the odd addresses that they otherwise get.
        let outcome = match rng.u64(..3) {
            2 => check(),
            side => Fence::of_pages(side).around(check),
        };
        if let Err(failure) = outcome {
            eprintln!("FAILED on {}: {failure}\n", cpu.machine.isa.name());
            failures += 1;
        }
    }
    assert_eq!(failures, 0);
}
