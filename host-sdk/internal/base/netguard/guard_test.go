package netguard

import (
	"testing"

	"github.com/tierhost/tierhost/plugin"
)

// The guard is only asked here. Nothing connects.
func TestGuard(t *testing.T) {
	guard := Guard{Allow: []string{"db.test:80", "10.0.0.1:81"}}
	for _, address := range []string{
		"127.0.0.1:80", "0.0.0.0:80", "10.0.0.1:80", "172.16.0.1:80", "192.168.0.1:80", "169.254.0.1:80", "100.64.0.1:80", "224.0.0.1:80", "255.255.255.255:80",
		"[::1]:80", "[::]:80", "[fe80::1%eth0]:80", "[fc00::1]:80", "[::ffff:127.0.0.1]:80", "[64:ff9b::7f00:1]:80", "[2002:7f00:1::]:80",
	} {
		if err := guard.check("tcp4", "a.test:80", address); err == nil || plugin.AsError(err).Code != plugin.CodeURLNotAllowed {
			t.Errorf("%s: %v", address, err)
		}
	}
	for _, allowed := range [][2]string{{"a.test:8443", "93.184.215.14:8443"}, {"a.test:80", "[2606:2800::1]:80"}, {"DB.test:80", "10.0.0.2:80"}, {"a.test:81", "10.0.0.1:81"}} {
		if err := guard.check("tcp4", allowed[0], allowed[1]); err != nil {
			t.Error(err)
		}
	}
}
