# usher beside an agent. Put the vault's passphrase in secrets/passphrase and the
# site's password in secrets/forge.password, both readable by user 7717.
services:
  usher:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      SIDECAR_GRANTS: forge
    secrets: [passphrase, forge.password]
    volumes:
      - vault:/var/lib/usher
      - token:/run/agent
      - ./sites.yaml:/etc/usher/sites.yaml:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true", "seccomp=./seccomp.json"]
    stop_grace_period: 40s
    restart: unless-stopped

  agent:
    image: your-agent
    network_mode: service:usher # they share loopback, and nothing else
    group_add: ["7717"] # to read the token
    cap_drop: [ALL] # without NET_RAW it cannot listen in on usher's traffic
    environment:
      USHER_URL: http://127.0.0.1:7717
    volumes:
      - token:/run/agent:ro
    depends_on:
      usher: {condition: service_healthy}

volumes:
  vault:
  token:

secrets:
  passphrase: {file: ./secrets/passphrase}
  forge.password: {file: ./secrets/forge.password}
