// Package openapi writes an OpenAPI 3.1 document from tables of routes.
//
// A door lists its routes in a [Group], naming each body by a value of the Go type
// that it reads or writes, and [Document] puts the groups together. The package
// serves nothing and checks no request.
package openapi

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// Group is the routes of one door.
type Group struct {
	Name, About string
	// Refusal is the body of every answer that a route does not list.
	Refusal Body
	Routes  []Route
}

// Route is one operation.
type Route struct {
	// Pattern is as http.ServeMux takes it, with a method.
	Pattern     string
	ID, Summary string
	// Tokens are the bearers that will do. With none, no header is needed.
	Tokens []Token
	// Params are those besides the path's.
	Params  []Param
	Request Body
	Answers Answers
}

// Answers are a route's bodies by status. A nil one is empty.
type Answers map[int]Body

// Param is a query parameter or a header.
type Param struct {
	In, Name, Type, About string
	Required              bool
}

// Query returns an optional query parameter of a JSON Schema type.
func Query(name, kind, about string) Param {
	return Param{In: "query", Name: name, Type: kind, About: about}
}

// Header returns a required header.
func Header(name, about string) Param {
	return Param{In: "header", Name: name, Type: "string", About: about, Required: true}
}

// Token is a kind of bearer token.
type Token string

// The kinds of token.
const (
	Agent    Token = "agent"
	Master   Token = "master"
	Node     Token = "node"
	Person   Token = "person"
	Workload Token = "workload"
)

type object = map[string]any

func securitySchemes() object {
	schemes := object{}
	for token, source := range map[Token]string{
		Agent: "`usher agent add`", Master: "`usher agent add --fleet`", Node: "`usher node add`",
		Person: "`POST /v1/auth/token`", Workload: "`usher workload add`",
	} {
		schemes[string(token)] = object{"type": "http", "scheme": "bearer", "description": "From " + source + "."}
	}
	return schemes
}

// Document returns the description, as indented JSON, of a server at url.
func Document(version, about, url string, groups ...Group) ([]byte, error) {
	schemas, paths, tags := components{}, map[string]object{}, []object{}
	for _, g := range groups {
		tags = append(tags, object{"name": g.Name, "description": g.About})
		for _, r := range g.Routes {
			method, path, _ := strings.Cut(strings.ReplaceAll(r.Pattern, "...}", "}"), " ")
			operation, err := schemas.operation(g, r, path)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.Pattern, err)
			}
			if paths[path] == nil {
				paths[path] = object{}
			}
			paths[path][strings.ToLower(method)] = operation
		}
	}
	return json.Marshal(struct {
		OpenAPI    string            `json:"openapi"`
		Info       object            `json:"info"`
		Servers    []object          `json:"servers"`
		Tags       []object          `json:"tags"`
		Paths      map[string]object `json:"paths"`
		Components object            `json:"components"`
	}{
		"3.1.0",
		object{"title": "usher", "version": version, "description": about, "license": object{"name": "Apache-2.0", "identifier": "Apache-2.0"}},
		[]object{{"url": url}}, tags, paths, object{"schemas": schemas, "securitySchemes": securitySchemes()},
	}, json.Deterministic(true), jsontext.WithIndent("  "))
}

func (c components) operation(g Group, r Route, path string) (object, error) {
	security, responses := []object{}, object{}
	for _, token := range r.Tokens {
		security = append(security, object{string(token): []string{}})
	}
	operation := object{"operationId": r.ID, "summary": r.Summary, "tags": []string{g.Name}, "security": security, "responses": responses}
	if params := parameters(path, r.Params); params != nil {
		operation["parameters"] = params
	}
	var err error
	withBody := func(o object, body Body) object {
		if body != nil && err == nil {
			o["content"], err = c.content(body)
		}
		return o
	}
	if r.Request != nil {
		operation["requestBody"] = withBody(object{"required": true}, r.Request)
	}
	for status, body := range r.Answers {
		responses[strconv.Itoa(status)] = withBody(object{"description": http.StatusText(status)}, body)
	}
	for _, class := range []string{"4XX", "5XX"} {
		responses[class] = withBody(object{"description": "Refused"}, g.Refusal)
	}
	return operation, err
}

func parameters(path string, others []Param) (described []object) {
	for _, wildcard := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(path, -1) {
		described = append(described, object{"in": "path", "name": wildcard[1], "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range others {
		described = append(described, object{"in": p.In, "name": p.Name, "required": p.Required, "description": p.About, "schema": object{"type": p.Type}})
	}
	return described
}
