id: forge
login_url: https://git.example.com/user/login
username: bot
