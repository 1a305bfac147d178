//! The floating-point operators.

use vkreduce_api::{Operator, Slot, Type};
use vkreduce_tensor::{Array, Number};

use crate::expected::Expected;
use crate::oracle::Oracle;
use crate::precision::{Precision, RunningProduct, sum};
use crate::rules::{Normalization, Reduction};

/// A value, and the error that it may have.
type Bounded = (f64, f64);

fn greatest(elements: impl Iterator<Item = f64>) -> f64 {
    elements.fold(
        f64::NEG_INFINITY,
        |best, element| if element > best || element.is_nan() { element } else { best },
    )
}

fn bounded_sum(precision: Precision, terms: impl Iterator<Item = f64> + Clone) -> Bounded {
    // Counted in a larger unit where float64 itself would overflow.
    let unit = if sum(terms.clone().map(f64::abs)).is_finite() { 1.0 } else { 2f64.powi(64) };
    let terms = terms.map(move |term| term / unit);
    (sum(terms.clone()) * unit, 8.0 * precision.ulp(sum(terms.map(f64::abs))) * unit)
}

/// Whether the magnitudes of the finite terms add up to more than the accumulator holds.
fn passes_range(precision: Precision, terms: impl Iterator<Item = f64>) -> bool {
    sum(terms.filter(|term| term.is_finite()).map(f64::abs)) > precision.greatest
}

/// Whether a reduction whose result is `value` can overflow on the way, and so give another that is not finite.
fn may_overflow(precision: Precision, rule: Reduction, x: &[f64], value: f64) -> bool {
    let (passes, can_cancel) = match rule {
        Reduction::Sum | Reduction::Average | Reduction::LogSum => (
            passes_range(precision, x.iter().copied()),
            x.iter().any(|&x| x < 0.0) && x.iter().any(|&x| x > 0.0),
        ),
        Reduction::L1 => (passes_range(precision, x.iter().copied()), false),
        Reduction::SumSquare => (passes_range(precision, x.iter().map(|x| x * x)), false),
        Reduction::SumExp
        | Reduction::LogSumExp
        | Reduction::L2
        | Reduction::Lp
        | Reduction::Prod
        | Reduction::Max
        | Reduction::Min => (false, false),
    };
    // Terms of one sign whose result is out of range as well must give that very infinity.
    passes && (can_cancel || value.abs() <= precision.greatest)
}

/// sum(|x|^p)^(1/p), scaled so that float64 does not overflow either.
fn norm(elements: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    let peak = greatest(elements.clone().map(f64::abs).chain([0.0]));
    let power = |ratio: f64| if p == 2.0 { ratio * ratio } else { ratio.powf(p) };
    if peak == 0.0 || !peak.is_finite() {
        peak
    } else {
        peak * sum(elements.map(|x| power(x.abs() / peak))).powf(1.0 / p)
    }
}

/// The largest element, and log(sum(exp(x - largest))) with its error.
fn log_sum_exp(precision: Precision, elements: &[f64]) -> (f64, Bounded) {
    let peak = greatest(elements.iter().copied());
    let Some(at) = elements.iter().position(|&element| element == peak && peak.is_finite()) else {
        return (peak, (0.0, 0.0));
    };
    let log =
        sum(elements[..at].iter().chain(&elements[at + 1..]).map(|element| (element - peak).exp())).ln_1p();
    // A tiny sum of exponentials has the relative error of its exponent.
    (
        peak,
        (
            log,
            precision.like((1e-6f64).max(4e-7 * log).min(log * 2e-7 * (5.0 - log.min(1.0).ln())))
                + precision.least,
        ),
    )
}

pub fn reduce(oracle: &Oracle, rule: Reduction, reduction: usize) -> Expected {
    let (descriptor, precision) = (oracle.descriptor, oracle.precision());
    let mut x = oracle.gather_terms(Slot::Input, reduction, Number::real).unwrap_or_default();
    // What is left out has, in effect, the weight 0 and all else the weight 1.
    let leaves_out =
        [Slot::Mask, Slot::Lengths, Slot::Offsets].iter().any(|slot| oracle.arrays.contains_key(slot));
    let weights = oracle
        .gather_terms(Slot::Weights, reduction, Number::real)
        .or(leaves_out.then(|| vec![1.0; x.len()]));
    x.iter_mut().zip(weights.iter().flatten()).for_each(|(element, weight)| *element *= weight);
    let divisor_may_overflow =
        rule == Reduction::Average && passes_range(precision, weights.iter().flatten().copied());
    let within = |value: f64, ulps: f64| (value, ulps * precision.ulp(value));
    let total = |term: fn(f64) -> f64| bounded_sum(precision, x.iter().map(move |&element| term(element)));
    let (mut value, mut tolerance) = match rule {
        Reduction::Sum => total(|element| element),
        Reduction::L1 => total(f64::abs),
        Reduction::SumSquare => total(|element| element * element),
        Reduction::SumExp => within(total(f64::exp).0, 16.0),
        Reduction::Average => {
            let (numerator, error) = total(|element| element);
            let (weight, weight_error) = weights.map_or((x.len() as f64, 0.0), |weights| {
                let (weight, error) = bounded_sum(precision, weights.into_iter());
                (if descriptor.epsilon > 0.0 { weight.max(descriptor.epsilon) } else { weight }, error)
            });
            let mean = numerator / weight;
            (mean, (error + mean.abs() * weight_error) / weight.abs() + precision.ulp(mean))
        }
        Reduction::LogSum => {
            let (total, error) = total(|element| element);
            (total.ln(), error / total.abs() + 2.0 * precision.ulp(total.ln()))
        }
        Reduction::L2 => within(norm(x.iter().copied(), 2.0), 8.0),
        Reduction::Lp => within(norm(x.iter().copied(), descriptor.p), 32.0 / descriptor.p.min(1.0)),
        Reduction::Prod => within(
            x.iter().copied().fold(RunningProduct::ONE, RunningProduct::with).value(),
            x.len() as f64 + 1.0,
        ),
        Reduction::Max => (greatest(x.iter().copied()), 0.0),
        Reduction::Min => (-greatest(x.iter().map(|element| -element)), 0.0),
        Reduction::LogSumExp => {
            let (peak, (log, error)) = log_sum_exp(precision, &x);
            (peak + log, error + precision.ulp(peak + log))
        }
    };
    let logarithmic = rule == Reduction::LogSumExp;
    if let Some(scale) = oracle.scale().map(Number::real) {
        (value, tolerance) = if logarithmic {
            (value + scale, tolerance + precision.ulp(scale))
        } else {
            (value * scale, tolerance * scale.abs())
        };
        tolerance += 2.0 * precision.ulp(value);
    }
    if let Some(previous) = oracle.previous(reduction).map(Number::real) {
        let (peak, (log, error)) = log_sum_exp(precision, &[value, previous]);
        (value, tolerance) =
            if logarithmic { (peak + log, tolerance + error) } else { (value + previous, tolerance) };
        tolerance += precision.ulp(value);
    }
    let may_overflow = divisor_may_overflow || may_overflow(precision, rule, &x, value);
    Expected { slot: Slot::Output, index: reduction, value: Number::Real(value), tolerance, may_overflow }
}

fn is_a_softmax(oracle: &Oracle) -> bool {
    matches!(oracle.descriptor.operator, Operator::Softmax | Operator::LogSoftmax)
}

/// The elements with their scale, mask or residual, and the error of rounding them to the accumulator.
fn fused_input(oracle: &Oracle, reduction: usize) -> (Vec<f64>, f64) {
    if oracle.descriptor.operator == Operator::AverageInvStdDev {
        return (oracle.gather_terms(Slot::Input, reduction, Number::real).unwrap_or_default(), 0.0);
    }
    let mut x = oracle.gather(Slot::Input, reduction, Number::real).unwrap_or_default();
    let scale_of_row = oracle.gather(Slot::Scale, reduction, Number::real).filter(|_| is_a_softmax(oracle));
    let scale = scale_of_row.and_then(|scales| scales.first().copied()).or(oracle.descriptor.scale);
    let boolean = oracle.arrays.get(&Slot::Mask).is_some_and(|mask| mask.dtype() == Type::Bool);
    let extra = [Slot::Mask, Slot::Residual]
        .into_iter()
        .find_map(|slot| oracle.gather(slot, reduction, Number::real));
    if extra.is_none() && scale.is_none() {
        return (x, 0.0);
    }
    x.iter_mut().for_each(|element| *element *= scale.unwrap_or(1.0));
    let largest = |x: &[f64]| {
        greatest(x.iter().map(|element| element.abs()).filter(|size| size.is_finite()).chain([0.0]))
    };
    let before = largest(&x);
    for (element, &extra) in x.iter_mut().zip(extra.iter().flatten()) {
        *element = if !boolean {
            *element + extra
        } else if extra == 0.0 {
            f64::NEG_INFINITY
        } else {
            *element
        };
    }
    let error = 2.0 * oracle.precision().ulp(before.max(largest(&x)));
    (x, error)
}

pub fn normalize(oracle: &Oracle, rule: Normalization, reduction: usize) -> Vec<Expected> {
    let (descriptor, precision) = (oracle.descriptor, oracle.precision());
    let (operator, epsilon) = (descriptor.operator, descriptor.epsilon);
    let (x, input_error) = fused_input(oracle, reduction);
    let (count, mut expected) = (x.len() as f64, Vec::new());
    let mut expect = |slot, index, (value, tolerance): Bounded| {
        if slot == Slot::Output
            || operator == Operator::AverageInvStdDev
            || descriptor.views.contains_key(&slot)
        {
            expected.push(Expected {
                slot,
                index,
                value: Number::Real(value),
                tolerance: tolerance + precision.ulp(value),
                may_overflow: false,
            });
        }
    };

    let rewrite: Box<dyn Fn(f64) -> Bounded> = match rule {
        Normalization::Softmax if descriptor.zero_empty_rows && x.iter().all(|&x| x == f64::NEG_INFINITY) => {
            Box::new(|_| (0.0, 0.0))
        }
        Normalization::Softmax | Normalization::LogSoftmax => {
            let (peak, (log, error)) = log_sum_exp(precision, &x);
            let log = if peak.is_finite() { log } else { f64::NAN };
            Box::new(move |element| match (element - peak) - log {
                value if rule == Normalization::LogSoftmax => {
                    (value, error + 2.0 * input_error + precision.ulp(value))
                }
                value => (value.exp(), precision.like(2e-6) * (-log).exp() + 2.0 * input_error * value.exp()),
            })
        }
        Normalization::ByNorm => {
            let divisor = greatest([norm(x.iter().copied(), descriptor.p), epsilon].into_iter());
            Box::new(move |element| {
                if divisor == 0.0 {
                    (0.0, 0.0)
                } else {
                    (element / divisor, precision.like(2e-6) * (element / divisor).abs())
                }
            })
        }
        Normalization::ByMoments => {
            let mean =
                if operator == Operator::RMSNormalization { 0.0 } else { sum(x.iter().copied()) / count };
            // What rounding the mean to float64 lost.
            let rest = if operator == Operator::RMSNormalization || !mean.is_finite() {
                0.0
            } else {
                sum(x.iter().map(|element| element - mean)) / count
            };
            let deviation = norm(x.iter().map(|element| (element - mean) - rest), 2.0) / count.sqrt();
            let divisor = if operator == Operator::MeanVarianceNormalization {
                deviation + epsilon
            } else {
                deviation.hypot(epsilon.sqrt())
            };
            let divisor = if deviation.is_nan() { deviation } else { divisor };
            let (relative, shift) =
                (precision.like(2e-6) + input_error / divisor, 2.0 * precision.ulp(mean) + 2.0 * input_error);
            let mean_slot = if operator == Operator::AverageInvStdDev { Slot::Output } else { Slot::Mean };
            expect(mean_slot, reduction, (mean, precision.like(1e-6) * deviation + shift));
            expect(Slot::InvStdDev, reduction, (1.0 / divisor, relative / divisor));
            Box::new(move |element| {
                let value = ((element - mean) - rest) / divisor;
                (value, precision.like(1e-5).max(relative * value.abs()) + shift / divisor)
            })
        }
    };
    if operator == Operator::AverageInvStdDev {
        return expected;
    }
    let [scales, biases] = [Slot::Scale, Slot::Bias]
        .map(|slot| oracle.arrays.get(&slot).filter(|_| !is_a_softmax(oracle)).map(|array| (slot, array)));
    for at in oracle.sampled(x.len()) {
        let element = |(slot, array): (Slot, &Array)| {
            array.get(oracle.walk.index(slot, array.shape(), reduction, at)).real()
        };
        let (scale, bias) = (scales.map_or(1.0, element), biases.map_or(0.0, element));
        let ((value, tolerance), index) =
            (rewrite(x[at]), oracle.walk.index(Slot::Input, &[], reduction, at));
        expect(Slot::Output, index, (value * scale + bias, tolerance * scale.abs()));
        expect(Slot::Sum, index, (x[at], 0.0));
    }
    expected
}
