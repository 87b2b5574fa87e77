package canon

import (
	"bytes"
	"strconv"
	"strings"
)

// MaxDigits limits the digits of a number, both as written and when expanded without an exponent.
const MaxDigits = 1000

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (n *normalizer) number() error {
	start := n.at
	skip := func(oneOf string) bool {
		found := n.at < len(n.in) && strings.IndexByte(oneOf, n.in[n.at]) >= 0
		if found {
			n.at++
		}
		return found
	}
	written := 0
	digits := func() bool {
		before := written
		for ; n.at < len(n.in) && isDigit(n.in[n.at]); n.at++ {
			written++
		}
		return written > before
	}

	skip("-")
	if skip("0") {
		written++
	} else if !digits() {
		return n.unexpected("a digit")
	}
	if skip(".") && !digits() {
		return n.unexpected("a digit")
	}
	hasExponent := skip("eE")
	if hasExponent {
		skip("+-")
		if !digits() {
			return n.unexpected("a digit")
		}
	}
	text := n.in[start:n.at]
	if written > MaxDigits || hasExponent && ParseNumber(text).plainDigits() > MaxDigits {
		return &Error{start, "a number has over 1,000 digits"}
	}
	n.out = append(n.out, text...)
	return nil
}

// A Number is exactly 0.Digits × 10^Exponent. Equal numbers are equal structs.
type Number struct {
	Negative bool
	Digits   string // Without leading or trailing zeros. Empty for the number zero.
	Exponent int
}

// ParseNumber reads a JSON number.
func ParseNumber(text []byte) Number {
	var number Number
	text, number.Negative = bytes.CutPrefix(text, []byte("-"))
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		// The error can be ignored: ParseInt clamps an exponent that is out of range, and the clamped value is still
		// far beyond MaxDigits in either direction.
		exponent, _ := strconv.ParseInt(string(text[e+1:]), 10, 24)
		text, number.Exponent = text[:e], int(exponent)
	}
	whole, fraction, _ := strings.Cut(string(text), ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return Number{}
	}
	number.Digits = strings.TrimRight(digits, "0")
	number.Exponent += len(digits) - len(fraction)
	return number
}

func (n Number) plainDigits() int {
	if n.Exponent <= 0 {
		return 1 - n.Exponent + len(n.Digits)
	}
	return max(n.Exponent, len(n.Digits))
}

// IsInteger reports whether the number has no fraction.
func (n Number) IsInteger() bool { return n.Exponent >= len(n.Digits) }

// String returns the shortest form without an exponent.
func (n Number) String() string {
	sign := ""
	if n.Negative {
		sign = "-"
	}
	switch {
	case n.Digits == "":
		return "0"
	case n.Exponent <= 0:
		return sign + "0." + strings.Repeat("0", -n.Exponent) + n.Digits
	case n.IsInteger():
		return sign + n.Digits + strings.Repeat("0", n.Exponent-len(n.Digits))
	}
	return sign + n.Digits[:n.Exponent] + "." + n.Digits[n.Exponent:]
}
