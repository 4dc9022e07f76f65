package hosted

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"usher/internal/access"
	api "usher/internal/hostedapi"
	"usher/internal/owner"
	"usher/internal/secret"
	"usher/internal/site"
	"usher/internal/vault"
)

// asPerson admits a person's own token: not an agent's, and not a workload's.
func asPerson(handle func(*call, *owner.Owner) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		who, err := c.bearer()
		if err != nil {
			return nil, err
		}
		if who.Agent != nil || who.Workload != nil {
			return nil, problem(http.StatusForbidden, "only a person may do this; send their own token")
		}
		return handle(c, owner.For(c.access, who.Person, c.access.CatchUp))
	}
}

func removing(remove func(*owner.Owner, context.Context, string) error) func(*call) (any, error) {
	return asPerson(func(c *call, o *owner.Owner) (any, error) { return nil, remove(o, c.Context(), c.PathValue("id")) })
}

// readConfirmed reads the body of a request that needs a step-up, and spends that.
func (c *call) readConfirmed(o *owner.Owner, purpose string, into any) error {
	if err := c.read(into); err != nil {
		return err
	}
	return o.SpendStepUp(c.Context(), c.Header.Get(api.HeaderConfirm), purpose)
}

func (c *call) login() (any, error) {
	var in api.Login
	if err := c.read(&in); err != nil {
		return nil, err
	}
	p, err := c.access.CheckPassword(c.Context(), cmp.Or(in.Name, in.Email), secret.New([]byte(in.Password)))
	if err != nil {
		return nil, err
	}
	token, expires, err := c.access.Admit(c.Context(), p, "password")
	return api.Token{AccessToken: token, TokenType: "Bearer", ExpiresIn: int64(time.Until(expires).Seconds())}, err
}

func (c *call) stepUp(o *owner.Owner) (any, error) {
	var in api.StepUp
	if err := c.read(&in); err != nil {
		return nil, err
	}
	if purposes := []string{api.PurposePair, api.PurposeBind, api.PurposeWorkload}; in.Method != "password" || !slices.Contains(purposes, in.Purpose) {
		return nil, problem(http.StatusBadRequest, "method must be password, and purpose one of "+strings.Join(purposes, ", "))
	}
	p, err := o.Me()
	if err == nil {
		err = c.access.ConfirmPassword(c.Context(), p, secret.New([]byte(in.Password)))
	}
	if err != nil {
		return nil, err
	}
	token, expires, err := c.access.StepUp(c.Context(), p, in.Purpose)
	return api.SteppedUp{Token: token, ExpiresAt: expires}, err
}

func (c *call) pair(o *owner.Owner) (any, error) {
	if err := c.checkVersion(); err != nil {
		return nil, err
	}
	var in api.Pairing
	if err := c.readConfirmed(o, api.PurposePair, &in); err != nil {
		return nil, err
	}
	d := &access.Device{Label: in.Label, Pin: in.PublicKeyPin, Platform: in.Platform, Version: in.BridgeVersion}
	credential, err := o.Pair(c.Context(), d)
	return api.Paired{DeviceID: d.ID, Label: d.Label, Credential: credential}, err
}

func (c *call) devices(o *owner.Owner) (any, error) {
	all, err := o.Devices()
	return Devices(all), err
}

// Devices is what may be shown of devices.
func Devices(all []*access.Device) api.Devices {
	list := []api.Device{}
	for _, d := range all {
		list = append(list, api.Device{
			ID: d.ID, Label: d.Label, Platform: orNull(d.Platform), BridgeVersion: orNull(d.Version),
			LastSeenAt: orNull(d.Seen), RevokedAt: orNull(d.Revoked), CreatedAt: d.Created,
		})
	}
	return api.Devices{Devices: list}
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// ownVault is a vault_id that every person may use for their own.
const ownVault = "default"

func (c *call) bind(o *owner.Owner) (any, error) {
	var in api.Binding
	if err := c.readConfirmed(o, api.PurposeBind, &in); err != nil {
		return nil, restate(err, access.ErrStepUp, http.StatusForbidden)
	}
	if in.VaultID != ownVault && in.VaultID != o.Person {
		return nil, problem(http.StatusNotFound, `there is no such vault; yours is "`+ownVault+`"`)
	}
	b := &vault.Binding{Label: cmp.Or(in.Label, in.Name), Site: strings.TrimSuffix(in.SecretPath, "/"+site.SlotPassword), LoginURL: in.LoginURL}
	if b.Label == "" || b.LoginURL == "" || len(in.AllowedHosts) == 0 || !site.ValidID(b.Site) {
		return nil, problem(http.StatusBadRequest, "label, login_url, at least one of allowed_hosts, and a secret_path of the form SITE/password are required")
	}
	var err, ssoErr error
	b.Hosts, err = site.ParseHosts(in.AllowedHosts)
	b.SSOHosts, ssoErr = site.ParseHosts(in.SSOHosts)
	if err = cmp.Or(err, ssoErr); err != nil {
		return nil, problem(http.StatusBadRequest, "a host "+err.Error())
	}
	if in.Fingerprint != nil {
		b.FormPath, b.FormFields = in.Fingerprint.PathPattern, in.Fingerprint.FieldNames
	}
	err = o.Bind(c.Context(), b)
	return Bindings(b).Credentials[0], err
}

func (c *call) bindings(o *owner.Owner) (any, error) {
	all, err := o.Bindings()
	return Bindings(all...), err
}

// Bindings is what may be shown of bindings.
func Bindings(all ...*vault.Binding) api.Bindings {
	list := []api.Binding{}
	for _, b := range all {
		list = append(list, api.Binding{
			ID: b.ID, Label: b.Label, Name: b.Label, VaultID: ownVault, SecretPath: b.Site + "/" + site.SlotPassword,
			LoginURL: b.LoginURL, AllowedHosts: b.Hosts.Strings(), SSOHosts: b.SSOHosts.Strings(), Fingerprint: fingerprint(b),
		})
	}
	return api.Bindings{Credentials: list}
}

func fingerprint(b *vault.Binding) *api.Fingerprint {
	if b.FormPath == "" && len(b.FormFields) == 0 {
		return nil
	}
	return &api.Fingerprint{PathPattern: b.FormPath, FieldNames: b.FormFields}
}

func (c *call) addWorkload(o *owner.Owner) (any, error) {
	var in api.Workload
	if err := c.readConfirmed(o, api.PurposeWorkload, &in); err != nil {
		return nil, err
	}
	w := &access.Workload{Name: in.Name, Agent: in.Agent, Device: in.Device, Sites: in.Sites, Expires: in.ExpiresAt}
	credential, err := o.AddWorkload(c.Context(), w)
	made := Workloads(w).Workloads[0]
	made.Credential = credential
	return made, err
}

func (c *call) workloads(o *owner.Owner) (any, error) {
	all, err := o.Workloads()
	return Workloads(all...), err
}

// Workloads is what may be shown of workload credentials.
func Workloads(all ...*access.Workload) api.Workloads {
	list := []api.Workload{}
	for _, w := range all {
		list = append(list, api.Workload{Name: w.Name, Agent: w.Agent, Device: w.Device, Sites: w.Sites, ExpiresAt: w.Expires})
	}
	return api.Workloads{Workloads: list}
}
