// All of cuda/ but the two files that call cuDNN and cuBLASLt.

#include "attention.cu"
#include "conv.cu"
#include "cost_volume.cu"
#include "criss_cross.cu"
#include "functors.cu"
#include "matmul.cu"
#include "queue.cpp"
#include "scenes.cu"
#include "soft_argmin.cu"
#include "transfers.cu"
#include "upsample.cu"
