package view

import "slices"

// The kinds of form.
const (
	Login  = "login"
	Signup = "signup"
)

// The roles of a field.
const (
	Username    = "username"
	Password    = "password"
	NewPassword = "new_password"
	Code        = "code"
)

// Field is a control that takes a value. Its value is never read.
type Field struct {
	Ref       int      `json:"ref"`
	Role      string   `json:"role"`
	Purpose   string   `json:"purpose"` // on a sign-up form: email, handle, name or phone
	Name      string   `json:"name"`
	Filled    bool     `json:"filled"`
	Part      string   `json:"part"` // of a name: given, family or full
	Disabled  bool     `json:"disabled"`
	Control   bool     `json:"control"` // a selector may also match plain text
	Actions   []string `json:"actions"` // where its form could be sent
	MinLength int      `json:"minLength"`
	MaxLength int      `json:"maxLength"`
	Rules     string   `json:"rules"`
	Pattern   string   `json:"pattern"`
}

// Form is a group of fields that are sent together, with or without a <form>.
type Form struct {
	Kind     string    `json:"kind"`
	Fields   []Field   `json:"fields"`
	Names    []string  `json:"names"` // of every field that can be seen, with a role or not
	Spare    []Field   `json:"spare"` // empty text boxes that have no role
	Submit   *Control  `json:"submit"`
	Remember *Control  `json:"remember"`
	Terms    []Control `json:"terms"`
}

// With returns the fields that have a role.
func (f *Form) With(role string) []Field {
	return slices.DeleteFunc(slices.Clone(f.Fields), func(field Field) bool { return field.Role != role })
}

// Has reports whether any field has the role.
func (f *Form) Has(role string) bool { return len(f.With(role)) > 0 }

// Form returns the frame's best form of a kind, or nil.
func (f *Frame) Form(kind string) *Form {
	if at := slices.IndexFunc(f.Forms, func(form Form) bool { return form.Kind == kind }); at >= 0 {
		return &f.Forms[at]
	}
	return nil
}
