supervised: {state: blocked, minLevel: critical}
default: {state: enabled}
