//! Layers to be timed, stated in a few words.

use wootz_core::nn::{Direction, NnProblem, PoolKind, Primitive, Role};
use wootz_core::{DType, Error, Layout, Result, invalid};

use super::problems::{self, Conv, Format, Heads};
use crate::settings::Settings;

/// Each layer's name, and its settings beside `n` and `pass`.
const LAYERS: &[(&str, &[&str])] = &[
    (
        "convolution",
        &[
            "c", "size", "axes", "layout", "kernel", "stride", "pad", "k", "dilation", "groups",
            "packed",
        ],
    ),
    ("attention", &["heads", "kv-heads", "queries", "keys", "width", "causal"]),
    ("max-pool", &["c", "size", "axes", "layout", "kernel", "stride", "pad", "indices"]),
    ("average-pool", &["c", "size", "axes", "layout", "kernel", "stride", "pad"]),
    ("batch-norm", &["c", "size", "axes", "layout"]),
    ("group-norm", &["c", "size", "axes", "layout", "groups"]),
    ("layer-norm", &["c"]),
    ("rms-norm", &["c"]),
    ("softmax", &["c"]),
    ("log-softmax", &["c"]),
];
/// Of any setting. It keeps a window's reach far from overflow.
const LARGEST: usize = 1 << 28;
/// Of a window's size times its kernel, since the reference lists each axis's taps.
const MOST_TAPS: usize = 1 << 24;

/// A layer and its settings, such as `softmax` and `n=64,c=1000`, for any type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    layer: &'static str,
    allowed: &'static [&'static str],
    settings: Vec<String>,
}

impl Workload {
    /// Every layer's name.
    pub fn layers() -> impl Iterator<Item = &'static str> {
        LAYERS.iter().map(|&(name, _)| name)
    }

    /// Whether this names a layer.
    pub fn knows(layer: &str) -> bool {
        Self::layers().any(|name| name.eq_ignore_ascii_case(layer))
    }

    /// Each of `settings` is a name, `=` and a value.
    pub fn parse(layer: &str, settings: &[&str]) -> Result<Self> {
        let known = LAYERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(layer));
        let &(layer, allowed) = known.ok_or_else(|| {
            invalid!(
                "unknown layer {layer:?}; the choices are {}",
                Vec::from_iter(Self::layers()).join(", ")
            )
        })?;
        let workload =
            Self { layer, allowed, settings: settings.iter().map(|&one| one.into()).collect() };
        workload.problem(DType::F32).map(|_| workload)
    }

    /// The layer's name.
    pub fn layer(&self) -> &'static str {
        self.layer
    }

    /// The problem on packed operands of `dtype`. An 8-bit convolution has `i8` weights and gives `i32`.
    pub fn problem(&self, dtype: DType) -> Result<NnProblem> {
        let settings = Vec::from_iter(self.settings.iter().map(String::as_str));
        let given = Given(
            self.layer,
            Settings::parse(self.layer, &settings, &[&["n", "pass"], self.allowed].concat())?,
        );
        if self.layer == "convolution" {
            return given.convolution(dtype);
        }
        let is_backward =
            given.1.choice("pass", &[("forward", false), ("backward", true)])? == Some(true);
        given.check_float(dtype)?;
        let forward = match self.layer {
            "attention" => given.attention(dtype)?,
            "max-pool" if is_backward || given.flag("indices")? => {
                given.pool(PoolKind::Max, dtype)?
            }
            "max-pool" => problems::without(&given.pool(PoolKind::Max, dtype)?, Role::Indices),
            "average-pool" => given.pool(PoolKind::PaddedAverage, dtype)?,
            "batch-norm" => problems::batch_norm(dtype, &given.images()?, given.format()?),
            "group-norm" => problems::group_norm(
                dtype,
                &given.images()?,
                given.groups(&["c"])?,
                given.format()?,
            ),
            "layer-norm" => problems::layer_norm(dtype, given.or("n", 1)?, given.rows()?[1]),
            "rms-norm" => problems::rms_norm(dtype, given.or("n", 1)?, given.rows()?[1]),
            softmax => problems::softmax(dtype, &given.rows()?, 1, softmax == "log-softmax"),
        };
        Ok(if is_backward { problems::gradient(&forward) } else { forward })
    }
}

/// Two for each multiply-add of a convolution, padding included, and of attention's products over
/// the keys that are seen, of which a gradient has five to the forward pass's two. Else one for
/// each element of the first input.
pub fn operations(problem: &NnProblem) -> f64 {
    let (options, [of_keys, of_values]) = match problem.primitive() {
        Primitive::Convolution(convolution) => {
            let [_, w, y] = problem.convolved(convolution.direction);
            return 2.0 * y.layout.len() as f64 * w.shape()[2..].iter().product::<usize>() as f64;
        }
        Primitive::Attention(options) => (options, [1, 1]),
        Primitive::AttentionGradient(options) => (options, [3, 2]),
        _ => return problem.inputs()[0].layout.len() as f64,
    };
    let [q, v] = [Role::Q, Role::V].map(|role| problem.input(role).1.shape());
    let keys = v[2] as isize;
    let seen = |query: usize| {
        options
            .causal
            .map_or(keys, |causal| causal.saturating_add(query as isize + 1).clamp(0, keys))
    };
    let scores = (q[0] * q[1]) as f64 * (0..q[2]).map(|query| seen(query) as f64).sum::<f64>();
    2.0 * scores * (of_keys * q[3] + of_values * v[3]) as f64
}

/// A layer's name and settings. Whatever its methods return, the named problems can take.
struct Given<'a>(&'a str, Settings<'a>);

fn addressable<Shape: AsRef<[usize]>>(shape: Shape) -> Result<Shape> {
    Layout::row_major(shape.as_ref()).map(|_| shape)
}

impl Given<'_> {
    fn or(&self, name: &str, default: usize) -> Result<usize> {
        Ok(self.1.count(name, default.min(1)..=LARGEST)?.unwrap_or(default))
    }

    fn required(&self, name: &str) -> Result<usize> {
        self.1
            .count(name, 1..=LARGEST)?
            .ok_or_else(|| invalid!("{} needs {name}, as in {name}=64", self.0))
    }

    fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.1.choice(name, &[("yes", true), ("no", false)])? == Some(true))
    }

    fn format(&self) -> Result<Format> {
        let formats =
            [("channels-first", Format::ChannelsFirst), ("channels-last", Format::ChannelsLast)];
        Ok(self.1.choice("layout", &formats)?.unwrap_or(Format::ChannelsLast))
    }

    fn check_float(&self, dtype: DType) -> Result<()> {
        let refusal = || {
            Error::Type(format!("this {} is timed on f16, bf16, f32 or f64, not {dtype}", self.0))
        };
        dtype.is_float().then_some(()).ok_or_else(refusal)
    }

    fn rows(&self) -> Result<[usize; 2]> {
        addressable([self.or("n", 1)?, self.required("c")?])
    }

    fn images(&self) -> Result<Vec<usize>> {
        let axes = self.1.count("axes", 1..=3)?.unwrap_or(2);
        addressable([&self.rows()?[..], &vec![self.required("size")?; axes]].concat())
    }

    /// The number of groups, which divides each of these settings.
    fn groups(&self, of: &[&str]) -> Result<usize> {
        let groups = self.or("groups", 1)?;
        for name in of {
            let count = self.required(name)?;
            if !count.is_multiple_of(groups) {
                return Err(invalid!("{name} is {count}, which {groups} groups cannot share"));
            }
        }
        Ok(groups)
    }

    /// A window over the images, into so many channels.
    fn window(&self, filters: usize, default_stride: usize) -> Result<Conv> {
        let (shape, kernel) = (self.images()?, self.required("kernel")?);
        let window =
            Conv::new(shape[0], shape[1], filters, &shape[2..], &vec![kernel; shape.len() - 2]);
        let window = window
            .stride(self.or("stride", default_stride)?)
            .padding(self.or("pad", 0)?)
            .dilation(self.or("dilation", 1)?);
        if shape[2].max(window.output_size()[0]).saturating_mul(kernel) > MOST_TAPS {
            return Err(invalid!(
                "a kernel of {kernel} over a size of {} has too many taps to verify",
                shape[2]
            ));
        }
        if window.output_size().contains(&0) {
            return Err(invalid!(
                "a kernel of {kernel} reaches past a size of {} and its padding",
                shape[2]
            ));
        }
        addressable([&[shape[0], filters], &*window.output_size()].concat())?;
        addressable([&[shape[1], filters], &*window.taps].concat())?;
        Ok(window)
    }

    fn pool(&self, kind: PoolKind, dtype: DType) -> Result<NnProblem> {
        let Conv { taps, windows, after, .. } =
            self.window(self.required("c")?, self.required("kernel")?)?;
        let window = [taps[0], windows[0].stride, after[0] as usize];
        Ok(problems::pool(kind, dtype, &self.images()?, window, self.format()?))
    }

    fn convolution(&self, dtype: DType) -> Result<NnProblem> {
        use Direction::*;
        let direction =
            self.1.choice("pass", &[("forward", Forward), ("data", Data), ("weights", Weights)])?;
        let (direction, format) = (direction.unwrap_or(Forward), self.format()?);
        let shape = self.window(self.required("k")?, 1)?.groups(self.groups(&["c", "k"])?);
        let problem = if direction == Forward && matches!(dtype, DType::U8 | DType::I8) {
            problems::quantized(
                &shape.problem(Forward, DType::F32, format),
                [dtype, DType::I8],
                DType::I32,
                false,
            )
        } else {
            self.check_float(dtype)?;
            shape.problem(direction, dtype, format)
        };
        match self.flag("packed")? {
            true if direction == Weights => {
                Err(invalid!("a weight gradient has no weights to pack"))
            }
            true => Ok(problems::packed(&problem)),
            false => Ok(problem),
        }
    }

    fn attention(&self, dtype: DType) -> Result<NnProblem> {
        let (n, heads, queries, width) = (
            self.or("n", 1)?,
            self.or("heads", 1)?,
            self.required("queries")?,
            self.required("width")?,
        );
        let (kv_heads, keys) = (self.or("kv-heads", heads)?, self.or("keys", queries)?);
        if !heads.is_multiple_of(kv_heads) {
            return Err(invalid!("{heads} heads of queries cannot share {kv_heads} heads of keys"));
        }
        addressable([n, heads, queries.max(keys), width])?;
        let shape = Heads::new([n, heads, queries, keys], width).kv_heads(kv_heads);
        Ok(if self.flag("causal")? { shape.causal(0) } else { shape }.problem(dtype))
    }
}
