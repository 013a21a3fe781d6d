from rocelab.engine.core.engine import Engine as Engine
