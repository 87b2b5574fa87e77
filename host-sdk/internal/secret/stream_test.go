package secret

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAStreamIsMaskedAsTheWholeTextWouldBe(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(3, 4)), []rune("abZ09 /+=%41&<\"\\é日😀\n")
	word := func(length int) (text string) {
		for range length {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		return text
	}
	for range 150 {
		secret := "k" + word(8+random.IntN(20)) + "z"
		m := NewMasker(map[string]string{"KEY": secret})
		for name, encode := range encoders {
			text := word(9) + "(" + encode(secret) + encode(secret[:7]) + ")" + encode(secret) + word(random.IntN(3))
			stream, got := Stream{Masker: m}, ""
			for rest, most := text, 1+random.IntN(20); rest != ""; {
				size := min(len(rest), 1+random.IntN(most))
				got, rest = got+string(stream.Next([]byte(rest[:size]), false)), rest[size:]
			}
			if got += string(stream.Next(nil, true)); got != m.Text(text) {
				t.Fatalf("%q as %s in %q\n got %q\nwant %q", secret, name, text, got, m.Text(text))
			}
		}
	}
}

func TestAStreamHoldsBackOnlyWhatCouldBeASecret(t *testing.T) {
	stream := Stream{Masker: NewMasker(map[string]string{"KEY": "sk_live_123", "PEM": "-----\nabc\n-----"})}
	for _, c := range [][2]string{
		{"data: {\"a\": 1}\n\n", "data: {\"a\": 1}\n\n"}, {"hello", "hello"}, {" sk_li", " "}, {"on", "sk_lion"},
		{"a sk%5", "a "}, {"Flive_123.", "[masked:KEY]."},
	} {
		if got := string(stream.Next([]byte(c[0]), false)); got != c[1] {
			t.Errorf("%q gave %q; want %q", c[0], got, c[1])
		}
	}
}

func TestAStreamOfOverlappingSecretsIsNotHeldForever(t *testing.T) {
	stream := Stream{Masker: NewMasker(map[string]string{"A": strings.Repeat("a", 4001), "B": strings.Repeat("a", 4003)})}
	for range 40 {
		if got := string(stream.Next([]byte(strings.Repeat("a", 64<<10)), false)); strings.Contains(got, strings.Repeat("a", 4001)) || len(stream.held) > maxHeldBytes {
			t.Fatalf("it gave %.100q, and holds %d bytes", got, len(stream.held))
		}
	}
}
