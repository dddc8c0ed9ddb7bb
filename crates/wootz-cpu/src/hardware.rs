//! What the processor says about itself.

/// A cache line, in bytes.
pub(crate) const LINE: usize = 64;

/// The usual huge page, in bytes.
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Sizes of the data caches, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caches {
    /// One core's first level.
    pub l1: usize,
    /// One core's second level.
    pub l2: usize,
    /// The last level, which several cores share.
    pub l3: usize,
}

impl Caches {
    /// Modest sizes, for a processor that does not state its own.
    const TYPICAL: Self = Self { l1: 32 << 10, l2: 512 << 10, l3: 8 << 20 };

    #[cfg(target_arch = "x86_64")]
    pub fn detect() -> Self {
        let mut caches = Self::TYPICAL;
        for cache in raw_cpuid::CpuId::new().get_cache_parameters().into_iter().flatten() {
            let size = cache.associativity()
                * cache.physical_line_partitions()
                * cache.coherency_line_size()
                * cache.sets();
            match (cache.cache_type(), cache.level()) {
                (raw_cpuid::CacheType::Instruction, _) => {}
                (_, 1) => caches.l1 = size,
                (_, 2) => caches.l2 = size,
                (_, 3) => caches.l3 = size,
                _ => {}
            }
        }
        caches
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn detect() -> Self {
        Self::TYPICAL
    }
}

/// The maker's name for the processor.
pub(crate) fn processor_name() -> String {
    #[cfg(target_arch = "x86_64")]
    if let Some(brand) = raw_cpuid::CpuId::new().get_processor_brand_string() {
        return brand.as_str().trim().to_owned();
    }
    format!("{} processor", std::env::consts::ARCH)
}
