//! Instruction sets as types.
//!
//! These types cannot be named outside the crate. Code instantiated with one is reached only
//! through a kernel of its level, which the table hands out only if the processor has that level.
//! That is the safety argument of every token made here.
#![expect(unsafe_code)]

use super::wide::Wide;
use super::{Lanes, SimdLevel, tail};

/// The instruction set that a kernel is being compiled for.
pub trait Isa: Target {
    /// As many lanes as one register holds `f32`s.
    type X1: Lanes;
    /// Two registers of `f32`.
    type X2: Lanes;
    /// Four registers of `f32`, which hides the latency of a long formula.
    type X4: Lanes;
    /// The level of this instruction set.
    const LEVEL: SimdLevel;
    /// How many vector registers it has.
    const REGISTERS: usize;
}

/// The private half of [`Isa`].
pub trait Target: Copy + Send + Sync + 'static {
    type Token: fearless_simd::Simd;
    const FMA: bool;
    /// Whether it has x86's conversions of `f16`.
    const F16C: bool = false;

    fn token() -> Self::Token;

    /// Copies the first `count` lanes from `source` to `target`, and zeroes the rest.
    ///
    /// # Safety
    /// `count <= N`, and `source` is readable for `count` lanes.
    #[inline(always)]
    unsafe fn load_tail<L: bytemuck::Pod, const N: usize>(source: *const L, count: usize) -> [L; N] {
        // SAFETY: the caller's promise.
        unsafe { tail::load(source, count) }
    }

    /// Writes the first `count` lanes.
    ///
    /// # Safety
    /// `count <= N`, and `target` is writable for `count` lanes.
    #[inline(always)]
    unsafe fn store_tail<L: bytemuck::Pod, const N: usize>(lanes: [L; N], target: *mut L, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { tail::store(lanes, target, count) }
    }
}

macro_rules! isa {
    ($name:ident: $lanes:literal lanes, $registers:expr) => {
        #[derive(Clone, Copy, Debug)]
        pub enum $name {}

        impl Isa for $name {
            type X1 = Wide<Self, $lanes>;
            type X2 = Wide<Self, { 2 * $lanes }>;
            type X4 = Wide<Self, { 4 * $lanes }>;
            const LEVEL: SimdLevel = SimdLevel::$name;
            const REGISTERS: usize = $registers;
        }
    };
}

isa!(Baseline: 4 lanes, if cfg!(target_arch = "aarch64") { 32 } else { 16 });

cfg_select! {
    target_arch = "x86_64" => {
        pub type BaselineToken = fearless_simd::x86::Sse2;
        pub type Middle = Avx2;
        pub type Best = Avx512;
    }
    target_arch = "aarch64" => {
        pub type BaselineToken = fearless_simd::aarch64::Neon;
        pub type Middle = Baseline;
        pub type Best = Baseline;
    }
    _ => {
        pub type BaselineToken = fearless_simd::Fallback;
        pub type Middle = Baseline;
        pub type Best = Baseline;
    }
}

#[inline(always)]
pub fn baseline_token() -> BaselineToken {
    Baseline::token()
}

impl Target for Baseline {
    type Token = BaselineToken;
    const FMA: bool = cfg!(target_arch = "aarch64");

    #[inline(always)]
    fn token() -> BaselineToken {
        cfg_select! {
            any(target_arch = "x86_64", target_arch = "aarch64") => {
                // SAFETY: SSE2 and NEON are part of these architectures.
                unsafe { BaselineToken::assume_supported() }
            }
            _ => { BaselineToken::new() }
        }
    }
}

#[cfg(target_arch = "x86_64")]
macro_rules! x86 {
    ($name:ident: $lanes:literal lanes, $registers:literal, $load:ident, $store:ident) => {
        isa!($name: $lanes lanes, $registers);

        impl Target for $name {
            type Token = fearless_simd::x86::$name;
            const FMA: bool = true;
            const F16C: bool = true;

            #[inline(always)]
            fn token() -> Self::Token {
                // SAFETY: see the top of this file.
                unsafe { Self::Token::assume_supported() }
            }

            #[inline(always)]
            unsafe fn load_tail<L: bytemuck::Pod, const N: usize>(source: *const L, count: usize) -> [L; N] {
                // SAFETY: the caller's promise, and the processor has this level.
                unsafe { tail::x86::$load(source, count) }
            }

            #[inline(always)]
            unsafe fn store_tail<L: bytemuck::Pod, const N: usize>(lanes: [L; N], target: *mut L, count: usize) {
                // SAFETY: the caller's promise, and the processor has this level.
                unsafe { tail::x86::$store(lanes, target, count) }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
x86!(Avx2: 8 lanes, 16, load_avx2, store_avx2);
#[cfg(target_arch = "x86_64")]
x86!(Avx512: 16 lanes, 32, load_avx512, store_avx512);
