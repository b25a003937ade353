operator: {password: operator-password, superuser: true}
satwarden: {password: satwarden-password, roles: [Warden]}
