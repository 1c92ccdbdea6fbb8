#pragma once

#ifdef __cplusplus
extern "C"
#endif
    int blocks_for(int count);
