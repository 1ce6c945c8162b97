set breakpoint pending on
tbreak integers
run
tbreak variables.cu:32 if blockIdx.x == 2 && threadIdx.x == 37
tbreak variables.cu:41 if threadIdx.x == 5
tbreak variables.cu:49 if blockIdx.x == 1 && threadIdx.x == 3
tbreak variables.cu:57 if threadIdx.x == 7
tbreak variables.cu:68 if blockIdx.y == 1 && threadIdx.x == 2 && threadIdx.y == 3
tbreak variables.cu:74 if threadIdx.x == 4
tbreak variables.cu:79 if threadIdx.x == 6
tbreak variables.cu:100 if threadIdx.x == 9 && round == 2
tbreak variables.cu:104 if threadIdx.x == 9
tbreak variables.cu:113 if threadIdx.x == 3
tbreak variables.cu:16 if threadIdx.x == 2
continue
print index
print small
print byte
print letter
print odd
print large
print negative
print offset
print/x negative
print/t byte
print/c index
print index * 2 - small
print index / 7.0
print -index / 7
print -index % 7
print (unsigned)small
print byte << 4
print odd && index > 200
print sizeof(large)
print threadIdx
print blockIdx
print blockDim
print gridDim
print warpSize
continue
print third
print precise
print huge
print endless
print quad
print step
print third * 2
print third + precise
print (int)third
print quad.y < 0
continue
print own
print given
print own.at
print *pointer
print pointer->ids
print pointer->ids[2]
print own.tag
print sizeof(own)
print/x own.ids
continue
print grid
print grid[1]
print grid[1][2]
print same
print name
print name[1]
print same[18]@4
print sizeof(grid)
continue
print tile
print tile[2]
print centre
print spill[5]
print spill[0]@4
print threadIdx
print tile[threadIdx.y][threadIdx.x]
continue
print prime
print table
print weights
print limits::most
print *own
print in[9]
print *in@5
print own - in
print own[-1]
continue
print value
print twice
bt
up
print depth
print calls + 0
up 2
print depth
frame 5
print calls
continue
print total
print term
print round
print rounds
info locals
cuda thread 11
print term
print total
cuda thread 9
continue
print total
continue
print colour
print mode
print word
print flags
print flags.middle
print (int)colour
print colour == BLUE
print/x word
continue
print one
print copies
print *this
print length
print this->sides
up
print square
print scale
continue
