"""The processes that do the work, so that calls use every core and a crash ends only one of them.

    front ---- `pool` ---- `messages` ---- `worker`, one for each running call ---- `model_host`
                  `processes` starts them all, on Linux through the `fork_server`

The front, which has the doors, never imports the engine. It relays a call's raw messages one at a time, and
the worker decodes them into its own memory, so an upload is held once whatever its kind. A caller's bytes
travel beside the pickles that these processes exchange, and only a door's codec reads them.
"""
