//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};
use std::str::FromStr;

use crate::{Error, Result};

pub(crate) const PRECISION: u8 = 38;

/// A number of up to 38 digits, of which `scale` follow the point. It parses from and prints as
/// `-12.50`, and compares by value, so `12.5` equals `12.50`.
///
/// `+`, `-` and `*` are exact, and panic if the result has over 38 digits.
#[derive(Clone, Copy, Default)]
pub struct Decimal {
    units: i128,
    scale: u8,
}

fn power_of_ten(exponent: u8) -> i128 {
    10_i128.pow(exponent.into())
}

impl Decimal {
    /// `units` divided by 10 to the power `scale`, if that has at most 38 digits:
    /// `Decimal::new(1250, 2)` is 12.50.
    pub fn new(units: i128, scale: u8) -> Option<Self> {
        let fits = scale <= PRECISION && units.unsigned_abs() < 10_u128.pow(PRECISION.into());
        fits.then_some(Self { units, scale })
    }

    pub(crate) fn trusted(units: i128, scale: u8) -> Self {
        Self { units, scale }
    }

    /// The number without its point.
    pub fn units(self) -> i128 {
        self.units
    }

    /// How many digits follow the point.
    pub fn scale(self) -> u8 {
        self.scale
    }

    /// The same number with `scale` digits after the point, if they hold it exactly.
    pub fn with_scale(self, scale: u8) -> Option<Self> {
        let factor = 10_i128.checked_pow(scale.abs_diff(self.scale).into())?;
        match scale.cmp(&self.scale) {
            Ordering::Equal => Some(self),
            Ordering::Greater => Self::new(self.units.checked_mul(factor)?, scale),
            Ordering::Less if self.units % factor == 0 => Self::new(self.units / factor, scale),
            Ordering::Less => None,
        }
    }

    /// The nearest float.
    pub fn to_f64(self) -> f64 {
        self.to_string()
            .parse()
            .expect("a decimal prints as a float does")
    }

    /// The sum at the larger scale, if it has at most 38 digits.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let (a, b) = (self.with_scale(scale)?, other.with_scale(scale)?);
        Self::new(a.units.checked_add(b.units)?, scale)
    }

    /// The whole part and the fraction, in a form that does not depend on the scale.
    fn parts(self) -> (i128, i128) {
        let one = power_of_ten(self.scale);
        let fraction = self.units % one * power_of_ten(PRECISION - self.scale);
        (self.units / one, fraction)
    }
}

impl From<i64> for Decimal {
    fn from(number: i64) -> Self {
        Self::trusted(number.into(), 0)
    }
}

impl FromStr for Decimal {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let parse = || {
            let mut digits = whole.chars().chain(fraction.chars()).peekable();
            digits.peek()?;
            let units = digits.try_fold(0_i128, |units, digit| {
                (units.checked_mul(10)?).checked_add(digit.to_digit(10)?.into())
            })?;
            let sign = if text.starts_with('-') { -1 } else { 1 };
            Self::new(sign * units, fraction.len().try_into().ok()?)
        };
        parse().ok_or_else(|| "expected a decimal of up to 38 digits, such as 12.50".into())
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let mut digits = format!("{:01$}", self.units.unsigned_abs(), scale + 1);
        if scale > 0 {
            digits.insert(digits.len() - scale, '.');
        }
        f.pad_integral(self.units >= 0, "", &digits)
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.scale == other.scale {
            return self.units.cmp(&other.units);
        }
        self.parts().cmp(&other.parts())
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}

impl Neg for Decimal {
    type Output = Self;
    fn neg(self) -> Self {
        Self::trusted(-self.units, self.scale)
    }
}

impl Add for Decimal {
    type Output = Self;
    #[track_caller]
    fn add(self, other: Self) -> Self {
        let sum = self.checked_add(other);
        sum.expect("a sum of decimals has over 38 digits")
    }
}

impl AddAssign for Decimal {
    #[track_caller]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Decimal {
    type Output = Self;
    #[track_caller]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Decimal {
    type Output = Self;
    #[track_caller]
    fn mul(self, other: Self) -> Self {
        let units = self.units.checked_mul(other.units);
        let scale = self.scale.saturating_add(other.scale);
        let product = units.and_then(|units| Self::new(units, scale));
        product.expect("a product of decimals has over 38 digits")
    }
}

impl Sum for Decimal {
    fn sum<I: Iterator<Item = Self>>(decimals: I) -> Self {
        decimals.fold(Self::default(), Add::add)
    }
}
