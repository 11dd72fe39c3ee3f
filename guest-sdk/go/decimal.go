package mrhost

import (
	"cmp"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

const maxDigits = 38

// Decimal is an exact number of up to 38 digits. The zero value is 0. Compare two with
// [Decimal.Cmp], since == tells 12.5 from 12.50. Add, Sub and Mul panic if the result has too many
// digits.
type Decimal struct {
	units    magnitude
	scale    uint8
	negative bool
}

// magnitude is a number below 10^38. It is not a big.Int, which would allocate for each value and
// add to the time that every job takes to compile.
type magnitude struct{ high, low uint64 }

func (m magnitude) compare(n magnitude) int {
	return cmp.Or(cmp.Compare(m.high, n.high), cmp.Compare(m.low, n.low))
}

func (m magnitude) fits() bool {
	return m.compare(magnitude{0x4b3b4ca85a86c47a, 0x098a224000000000}) < 0
}

func (m magnitude) plus(n magnitude) magnitude {
	low, carry := bits.Add64(m.low, n.low, 0)
	return magnitude{m.high + n.high + carry, low}
}

func (m magnitude) minus(n magnitude) magnitude {
	low, borrow := bits.Sub64(m.low, n.low, 0)
	return magnitude{m.high - n.high - borrow, low}
}

func (m magnitude) times(n magnitude) (product magnitude, fits bool) {
	if n.high != 0 {
		m, n = n, m
	}
	high, low := bits.Mul64(m.low, n.low)
	over, middle := bits.Mul64(m.high, n.low)
	high, carry := bits.Add64(high, middle, 0)
	product = magnitude{high, low}
	return product, n.high|over|carry == 0 && product.fits()
}

// NewDecimal returns units divided by 10 to the power scale, so NewDecimal(1250, 2) is 12.50. It
// panics unless scale is 0 to 38.
func NewDecimal(units int64, scale int) Decimal {
	if scale < 0 || scale > maxDigits {
		panic(fmt.Sprintf("the scale of a decimal is 0 to 38, not %d", scale))
	}
	return decimalOf(uint64(units), uint64(units>>63), uint8(scale))
}

// decimalOf takes the halves of a signed 128-bit number.
func decimalOf(low, high uint64, scale uint8) Decimal {
	d := Decimal{magnitude{high, low}, scale, int64(high) < 0}
	d.units = d.signed()
	return d
}

// signed returns the units in two's complement.
func (d Decimal) signed() magnitude {
	if d.negative {
		return magnitude{}.minus(d.units)
	}
	return d.units
}

// ParseDecimal reads text such as -12.50, and keeps its number of digits after the point.
func ParseDecimal(text string) (Decimal, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	if !negative {
		unsigned = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := whole + fraction
	var units magnitude
	ok := digits != "" && len(fraction) <= maxDigits
	for i := 0; ok && i < len(digits); i++ {
		digit := digits[i] - '0'
		units, ok = units.times(magnitude{low: 10})
		units, ok = units.plus(magnitude{low: uint64(digit)}), ok && digit <= 9
	}
	if !ok {
		return Decimal{}, fmt.Errorf("%q is not a decimal of up to 38 digits, such as 12.50", text)
	}
	return Decimal{units, uint8(len(fraction)), false}.withSign(negative), nil
}

// withSign never gives a negative zero.
func (d Decimal) withSign(negative bool) Decimal {
	d.negative = negative && d.units != magnitude{}
	return d
}

// widened returns the same number with at least scale digits after the point, if that fits.
func (d Decimal) widened(scale uint8) (wider Decimal, fits bool) {
	for fits = true; fits && d.scale < scale; d.scale++ {
		d.units, fits = d.units.times(magnitude{low: 10})
	}
	return d, fits
}

// String returns a form such as -12.50.
func (d Decimal) String() string {
	upper, lower := bits.Div64(d.units.high, d.units.low, 1e19)
	digits := fmt.Sprintf("%020d%019d", upper, lower)
	point := len(digits) - int(d.scale)
	text := cmp.Or(strings.TrimLeft(digits[:point], "0"), "0")
	if d.scale > 0 {
		text += "." + digits[point:]
	}
	if d.negative {
		return "-" + text
	}
	return text
}

// Float64 returns the nearest float.
func (d Decimal) Float64() float64 {
	number, _ := strconv.ParseFloat(d.String(), 64)
	return number
}

// Cmp returns -1, 0 or 1 as d is less than, equal to or greater than e.
func (d Decimal) Cmp(e Decimal) int {
	sign := 1
	if d.negative {
		sign = -1
	}
	a, aFits := d.widened(e.scale)
	b, bFits := e.widened(d.scale)
	switch {
	case d.negative != e.negative || !aFits:
		return sign
	case !bFits:
		return -sign
	}
	return sign * a.units.compare(b.units)
}

// Add returns d + e, with the larger of their scales.
func (d Decimal) Add(e Decimal) Decimal {
	a, aFits := d.widened(e.scale)
	b, bFits := e.widened(d.scale)
	if a.units.compare(b.units) < 0 {
		a, b = b, a
	}
	if a.negative == b.negative {
		a.units = a.units.plus(b.units)
	} else {
		a.units = a.units.minus(b.units)
	}
	if !aFits || !bFits || !a.units.fits() {
		panic(fmt.Sprintf("%v + %v has over 38 digits", d, e))
	}
	return a.withSign(a.negative)
}

// Sub returns d - e, with the larger of their scales.
func (d Decimal) Sub(e Decimal) Decimal {
	return d.Add(e.withSign(!e.negative))
}

// Mul returns d × e, with the sum of their scales.
func (d Decimal) Mul(e Decimal) Decimal {
	units, fits := d.units.times(e.units)
	if !fits || d.scale+e.scale > maxDigits {
		panic(fmt.Sprintf("%v * %v has over 38 digits", d, e))
	}
	return Decimal{units, d.scale + e.scale, false}.withSign(d.negative != e.negative)
}
