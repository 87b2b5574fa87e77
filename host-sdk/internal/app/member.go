package app

import (
	"regexp"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
)

// SystemMember is the member that represents the app itself.
const SystemMember = "system"

const memberRule = "1 to 200 printable ASCII characters with no space"

var memberName = regexp.MustCompile(`^[!-~]{1,200}$`)

// CheckMember refuses a name that no member can have.
func CheckMember(name string) error {
	if !memberName.MatchString(name) {
		return errcode.BadRequest("the member %.70q is not %s", name, memberRule)
	}
	return nil
}

// MayActFor reports whether a member may reach what belongs to an owner.
func MayActFor(member, owner string) bool { return member == owner || member == SystemMember }
