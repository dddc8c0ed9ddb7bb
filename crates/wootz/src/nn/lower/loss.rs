//! Cross-entropy and CTC.

use wootz_core::invalid;
use wootz_core::nn::Primitive;
use wootz_core::nn::Role::{DX, DY, Indices, Lengths, Occupancy, TargetLengths, X, Y};

use super::Lowering;
use super::indices::Exception;
use super::term::{Term, term, total};
use crate::nn::{Activation, Reduction};
use crate::steps::Slot;
use crate::{ReduceOp, Result};

/// A loss over classes, with every axis after theirs as one: `[n, c, m]`.
struct Classes {
    /// The log-probabilities or, with `origins` or `is_plain`, the logits.
    values: Slot,
    origins: Option<Origins>,
    /// Whether each row's loss is `Primitive::CrossEntropy`: of logits, for one class, unsmoothed.
    is_plain: bool,
    /// `[n, c, m]` for probabilities, and else `[n, m]`.
    targets: Slot,
    /// `[c, 1]`
    weights: Option<Slot>,
    /// For targets that are classes.
    chosen: Option<Chosen>,
    /// What the sum of the losses is divided by.
    divisor: Term,
    /// The shares of the target, and of each class, after smoothing.
    shares: [f64; 2],
}

/// What makes logits into log-probabilities, which are never stored: a language model's take
/// gigabytes. Each is `[n, 1, m]`.
struct Origins {
    peak: Slot,
    /// Of the exponentials of the logits less their peak.
    log_total: Slot,
}

/// Each is `[n, 1, m]`.
struct Chosen {
    /// 1, or 0 for an ignored target.
    kept: Slot,
    /// That times the target's weight.
    weight: Slot,
}

impl Classes {
    /// The log-probabilities of all or some of the values.
    fn logs(&self, values: &Slot) -> Term {
        match &self.origins {
            Some(Origins { peak, log_total }) => term(values) - peak - log_total,
            None => term(values),
        }
    }

    /// What each log-probability counts for, apart from a chosen class's own share.
    fn spread(&self) -> Term {
        let [own, each] = self.shares;
        let share =
            if self.chosen.is_some() { term(each) } else { term(&self.targets) * own + each };
        share.times(self.weights.as_ref())
    }
}

impl Lowering<'_> {
    pub(super) fn class_loss(&mut self, takes_logits: bool) -> Result<()> {
        let (x, targets) = (self.take_float("input")?, self.take("target")?);
        let ([n, c], rest) = x.leading("input")?;
        let (each, m) = ([&[n], rest].concat(), rest.iter().product());
        let classes = self.classes([&x, &targets], [n, c, m], &each, takes_logits)?;
        let is_reduced = self.options.reduction != Reduction::None;
        let (shape, seen) =
            if is_reduced { (&[][..], &[][..]) } else { (&each[..], &[n, 1, m][..]) };
        if !self.is_gradient() {
            let loss = self.output(x.dtype, shape, None)?;
            let loss = self.write_as(&loss, seen)?;
            return self.sum_losses(&classes, &loss);
        }

        let dy = self.take_dy(shape)?;
        let pull = term(&self.read_as(&dy, seen)?).negated() / classes.divisor.clone();
        if let Some(dtargets) = self.gradient_of(&targets)? {
            let dtargets = self.write_as(&dtargets, &[n, c, m])?;
            let slope =
                (classes.logs(&classes.values) * classes.shares[0]).times(classes.weights.as_ref());
            self.set(&dtargets, pull.clone() * slope)?;
        }
        let Some(dx) = self.gradient_of(&x)? else { return Ok(()) };
        let dx = self.write_as(&dx, &[n, c, m])?;
        self.class_gradient(&classes, pull, &dx)
    }

    /// `pull` is the gradient of the log-probability of a class that counts for one.
    fn class_gradient(&mut self, classes: &Classes, pull: Term, dx: &Slot) -> Result<()> {
        let row = self.temporary(dx.wide(), &[dx.shape()[0], 1, dx.shape()[2]], None)?;
        let mut dlogs = term(&row) * classes.spread();
        if let Some(Chosen { kept, weight }) = &classes.chosen {
            let own = (pull.clone() * weight * classes.shares[0]).only_where(kept);
            if classes.is_plain {
                self.set(&row, own.negated())?;
                let targets = classes.targets.unit(1)?;
                let inputs =
                    [(X, Some(&classes.values)), (Indices, Some(&targets)), (DY, Some(&row))];
                return self.primitive(Primitive::CrossEntropyGradient, &inputs, &[(DX, Some(dx))]);
            } else if classes.origins.is_none() && classes.shares[1] == 0.0 {
                return self.put(own, &classes.targets, dx);
            }
            // The gradient's own memory marks the targets, and is then mapped in place.
            self.put(term(1.0), &classes.targets, dx)?;
            let own = self.computed(&row, own)?;
            dlogs = term(&own).only_where(dx) + dlogs.only_where(kept);
        }
        self.set(&row, pull)?;
        let Some(Origins { peak, log_total }) = &classes.origins else {
            return self.set(dx, dlogs);
        };
        let share = self.temporary(row.dtype, row.shape(), None)?;
        let epilogue = total() * term(log_total).negated().apply(Activation::Exp);
        self.sum_then(&share, dlogs.clone(), epilogue)?;
        self.set(dx, dlogs - (term(&classes.values) - peak).apply(Activation::Exp) * &share)
    }

    /// `each` is the shape of the unreduced losses.
    fn classes(
        &mut self,
        [x, targets]: [&Slot; 2],
        shape @ [n, c, m]: [usize; 3],
        each: &[usize],
        takes_logits: bool,
    ) -> Result<Classes> {
        let (options, targets) = (self.options, targets.clone());
        let weights = self.take_shaped_if(options.weights, "tensor of weights", &[c])?;
        let weights = weights.map(|weights| weights.trailing(1)).transpose()?;
        let smoothing = options.smoothing.get();
        if !(0.0..=1.0).contains(&smoothing) {
            return Err(invalid!("the smoothing is {smoothing}, not from 0 to 1"));
        }
        let shares = [1.0 - smoothing, smoothing / c.max(1) as f64];
        let values = self.read_as(x, &shape)?;
        let has_logits = takes_logits && c > 0;
        let is_plain = has_logits && smoothing == 0.0 && !targets.dtype.is_float();
        let origins = (has_logits && !is_plain).then(|| self.origins(&values)).transpose()?;
        let is_mean = options.reduction == Reduction::Mean;
        if targets.dtype.is_float() {
            let targets = self.read_as(&targets.shaped("target", x.shape())?, &shape)?;
            let divisor = term(if is_mean { (n * m) as f64 } else { 1.0 });
            return Ok(Classes {
                values,
                origins,
                is_plain,
                targets,
                weights,
                chosen: None,
                divisor,
                shares,
            });
        }

        let targets = targets.shaped("target", each)?;
        self.check_range(
            "target",
            &targets,
            c,
            options.ignore.map_or(Exception::None, Exception::Value),
        )?;
        let targets = self.read_as(&targets, &[n, m])?;
        let kept = self.temporary(x.wide(), &[n, 1, m], None)?;
        let column = targets.unit(1)?;
        let differs = |ignored: i64| {
            term(1.0).only_where((term(&column) - ignored as f64).apply(Activation::Abs))
        };
        self.set(&kept, options.ignore.map_or(term(1.0), differs))?;
        let mut weight = kept.clone();
        if let Some(weights) = &weights {
            let picked = self.pick(&weights.broadcast("tensor of weights", &shape)?, &targets)?;
            weight = self.computed(&kept, term(&picked).only_where(&kept))?;
        }
        let mut divisor = term(1.0);
        if is_mean {
            let sum = self.temporary(x.wide(), &[], None)?;
            self.sum(&sum, &weight)?;
            divisor = term(&sum);
        }
        Ok(Classes {
            values,
            origins,
            is_plain,
            targets,
            weights,
            chosen: Some(Chosen { kept, weight }),
            divisor,
            shares,
        })
    }

    fn origins(&mut self, logits: &Slot) -> Result<Origins> {
        let mut row =
            || self.temporary(logits.wide(), &[logits.shape()[0], 1, logits.shape()[2]], None);
        let (peak, log_total) = (row()?, row()?);
        self.fold(ReduceOp::Max, &peak, term(logits), total())?;
        let powers = (term(logits) - &peak).apply(Activation::Exp);
        self.sum_then(&log_total, powers, total().apply(Activation::Log))?;
        Ok(Origins { peak, log_total })
    }

    /// Sets each target's element to a value that is `[n, 1, m]`, and the others to zero.
    fn put(&mut self, value: Term, targets: &Slot, into: &Slot) -> Result<()> {
        let each = self.temporary(into.dtype, targets.shape(), None)?;
        self.set(&each.unit(1)?, value)?;
        let inputs = [(DY, Some(&each)), (Indices, Some(targets))];
        self.primitive(Primitive::PickGradient, &inputs, &[(DX, Some(into))])
    }

    /// Each target's element, as `[n, 1, m]`.
    fn pick(&mut self, from: &Slot, targets: &Slot) -> Result<Slot> {
        let picked = self.temporary(from.dtype, targets.shape(), None)?;
        self.primitive(
            Primitive::Pick,
            &[(X, Some(from)), (Indices, Some(targets))],
            &[(Y, Some(&picked))],
        )?;
        picked.unit(1)
    }

    /// Each target's log-probability, as `[n, 1, m]`.
    fn chosen_logs(&mut self, classes: &Classes) -> Result<Term> {
        if !classes.is_plain {
            return Ok(classes.logs(&self.pick(&classes.values, &classes.targets)?));
        }
        let targets = classes.targets.unit(1)?;
        let losses = self.temporary(classes.values.wide(), targets.shape(), None)?;
        let inputs = [(X, Some(&classes.values)), (Indices, Some(&targets))];
        self.primitive(Primitive::CrossEntropy, &inputs, &[(Y, Some(&losses))])?;
        Ok(term(&losses).negated())
    }

    fn sum_losses(&mut self, classes: &Classes, loss: &Slot) -> Result<()> {
        let spread = classes.spread() * classes.logs(&classes.values);
        let epilogue = total().negated() / classes.divisor.clone();
        let Some(Chosen { kept, weight }) = &classes.chosen else {
            return self.sum_then(loss, spread, epilogue);
        };
        let mut each = self.chosen_logs(classes)? * weight * classes.shares[0];
        if classes.shares[1] != 0.0 {
            let smoothed = self.temporary(kept.dtype, kept.shape(), None)?;
            self.sum(&smoothed, spread)?;
            each = each + &smoothed;
        }
        self.sum_then(loss, each.only_where(kept), epilogue)
    }

    pub(super) fn ctc(&mut self, blank: usize) -> Result<()> {
        let (options, x) = (self.options, self.take_float("input")?);
        let targets = self.take("target")?;
        let ([t, n, c], [_, s]) = (x.extents("input")?, targets.extents("target")?);
        let targets = targets.shaped("target", &[n, s])?;
        let mut take = |name| self.take(name)?.shaped(name, &[n]);
        let (lengths, counts) = (take("tensor of lengths")?, take("tensor of target lengths")?);
        self.check_range("length", &lengths, t + 1, Exception::None)?;
        self.check_range("target length", &counts, s + 1, Exception::None)?;
        self.check_range("target", &targets, c, Exception::PastLengths(s))?;
        let shape = if options.reduction == Reduction::None { &[n][..] } else { &[] };
        let divisor = |counts: &Slot| match options.reduction {
            Reduction::Mean => {
                term(counts).apply(Activation::Clip { low: 1.0, high: f64::INFINITY }) * n as f64
            }
            _ => term(1.0),
        };
        let loss = (!self.is_gradient()).then(|| self.output(x.dtype, shape, None)).transpose()?;
        let occupancy = self.saved("occupancy", x.dtype, x.shape(), Some(&x))?;
        let Some(loss) = loss else {
            let dy = self.take_dy(shape)?.trailing(1)?;
            let Some(dx) =
                self.gradient_ordered(&x, x.or_if_broadcast(occupancy.as_ref().unwrap_or(&x)))?
            else {
                return Ok(());
            };
            let pull = self.temporary(x.wide(), &[n, 1], None)?;
            self.set(&pull, term(&dy).negated() / divisor(&counts.trailing(1)?))?;
            return self.set(&dx, term(&pull).times(occupancy.as_ref()));
        };
        let each = self.temporary(x.dtype, &[n], None)?;
        let inputs = [
            (X, Some(&x)),
            (Indices, Some(&targets)),
            (Lengths, Some(&lengths)),
            (TargetLengths, Some(&counts)),
        ];
        self.primitive(
            Primitive::Ctc { blank },
            &inputs,
            &[(Y, Some(&each)), (Occupancy, occupancy.as_ref())],
        )?;
        // Its slope is zero at -∞ alone.
        let finite = Activation::Threshold { threshold: f64::NEG_INFINITY, value: 0.0 };
        let each = if options.zero_infinity {
            term(&each).negated().back(finite, &each)
        } else {
            term(&each)
        };
        self.sum(&loss, each / divisor(&counts))
    }
}
