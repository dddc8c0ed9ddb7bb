// From Hopper on, a launch starts while the one before it drains, and waits here.
#pragma once

WOOTZ_FN void follow_previous_launch() {
#if WOOTZ_SM >= 90
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
