package executor

import (
	"regexp"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

var appErrorCode = regexp.MustCompile(`^[\w.:/-]{1,100}$`)

// appError returns the AppError that a tier has reported. One that breaks a rule is an ordinary failure of the op.
func (x *Executor) appError(reported *plugin.Error, settings *config.Settings) *plugin.Error {
	if err := parity.Of(settings).Check(parity.AppErrors); err != nil {
		return plugin.AsError(err)
	}
	refuse := func(reason string) *plugin.Error {
		return plugin.Errorf(plugin.CodeUpstreamFailed, "%s\n%s", reason, reported.Message)
	}
	text, err := CheckValue("AppError", reported.AppError, nil, &settings.Limits, plugin.CodeUpstreamFailed)
	if err != nil {
		return refuse(err.Error())
	}
	thrown := jsonobject.Object(text)
	code, _ := canon.String(thrown.Value("code"))
	message, _ := canon.String(thrown.Value("message"))
	status, err := thrown.Integer("status")
	switch {
	case !appErrorCode.MatchString(code):
		return refuse(`an AppError's code comes first, and is 1 to 100 letters, digits and _.:/-, such as "out_of_stock"`)
	case err != nil || status == nil || *status < 400 || *status > 499:
		return refuse("an AppError's status is a number from 400 to 499; for a fault of the app, throw another error")
	}
	masker := x.Secrets.Masker()
	return &plugin.Error{
		Code: plugin.Code(code), Message: clip.Text(masker.Text(message), maxErrorBytes),
		Status: int(*status), Data: masker.JSON(thrown.Value("data")),
	}
}
