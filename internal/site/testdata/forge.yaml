id: forge
login_url: https://git.example.com/user/login
username: ada
hosts: [git.example.com]
sso_hosts: [login.example.net]
app_hosts: [app.example.com]
fields: {"#zone": Zürich, "#account": 0123}
approval: first
attempts: {per_hour: 4, cooldown: 0s}
timeout: 90s
export_session: true
pin_form: true
secrets:
  pin: {command: [op, read, "op://Work/Forge/pin"], timeout: 1m}
session:
  probe: {path: /user/settings, alive: [200]}
  dead: {status: [401, 303], redirect_to: /user/login}
steps:
  - {goto: /user/login}
  - {click: "text=Use a password", optional: true, timeout: 1500ms}
  - {fill: "#user_name", value: "{{cred:username}}"}
  - {fill: "#password", value: "{{cred:pin}}-{{cred:password}}"}
  - {press: Enter}
  - {wait_for: ".dashboard"}
  - {wait_url: "https://app.example.com/home"}
mail: {from: [example.com, codes@mailer.example.net], link_path: /user/activate, to: ada@example.com}
inject: {header: X-Api-Key}
signup:
  url: https://git.example.com/user/sign_up
  email: ada@example.com
  name: Ada Lovelace
  accept_terms: true
  selectors: {username: "#user_name", submit: "text=Register"}
  success: {selector: ".dashboard", url: /welcome, url_changes: true}
  error: {selector: ".flash-error"}
  password: {length: 20, upper: false, symbols: "", rules: "max-consecutive: 2"}
  fields: {"#company": Example}
captures:
  - id: forge-token
    url: https://git.example.com/user/settings/applications
    steps: [{fill: "#name", value: agent}, {click: "text=Generate Token"}]
    value: {selector: ".flash-info", attr: data-token}
    inject: {header: Authorization, prefix: "token "}
