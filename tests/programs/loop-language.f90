! A loop that waits for the divider.
program divides
  implicit none
  integer, parameter :: n = 1000
  real(8) :: a(n)
  integer :: i, round
  a = 2
  !$omp parallel private(round)
  do round = 1, 30000
    !$omp do schedule(static)
    do i = 1, n ! @loop
      a(i) = 3 / a(i) + sqrt(a(i)) / (a(i) + 1)
    end do
    !$omp end do nowait
  end do
  !$omp end parallel
  print *, sum(a)
end program
