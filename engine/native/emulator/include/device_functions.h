// What device code can call without including anything.
#pragma once

#include "cuco_device/atomics.h"
#include "cuco_device/block.h"
#include "cuco_device/conversions.h"
#include "cuco_device/integers.h"
#include "cuco_device/loads.h"
#include "cuco_device/math.h"
#include "cuco_device/ordered_atomics.h"
#include "cuco_device/ptx.h"
#include "cuco_device/warp.h"
