! Rank 0 waits for rank 1. BINDING is mpi or mpi_f08.
program ranks
  use BINDING
  implicit none
  integer :: rank, total, error
  real :: start, now

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  !$omp parallel num_threads(1)
  call cpu_time(start)
  now = start
  do while (now - start < 0.2 * rank)
    call cpu_time(now)
  end do
  !$omp end parallel
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error) ! @reduce
  if (total /= 1) error stop
  call MPI_Finalize(error)
end program
