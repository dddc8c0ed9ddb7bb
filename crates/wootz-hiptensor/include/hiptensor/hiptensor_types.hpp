// The name that programs for hipTensor 2.0 and 2.1 include.
#include "hiptensor_types.h"
