/* The version of hipTensor's interface that this is. */
#define HIPTENSOR_MAJOR_VERSION 2
#define HIPTENSOR_MINOR_VERSION 4
#define HIPTENSOR_PATCH_VERSION 0
